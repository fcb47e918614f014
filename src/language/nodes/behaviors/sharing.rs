//! Nodes with which trees share things: resources, queues, messages and tags.
//!
//! A `send` posts the terms that it reads of the sender, and a kernel delivers them in order after
//! the ticks.

use crate::foundation::diagnostic::Result;
use crate::ir::Statement;
use crate::language::nodes::{
    Behavior, Block, Exits, Gate, Kind, Meaning, Neighbours, Param, Property, Queue, Role, Runs,
    Shape, Type, Typing, Value, typing,
};

pub const SHARING: &[Kind] = &[
    Kind::behavior(
        "semaphore",
        &[Param::new("free", Role::Target), Param::child("do")],
        Runs::AsItsChild,
        semaphore,
    )
    .ending(|e| (e.passed_on().0, true))
    .doc(
        "{semaphore: b, do: {wait: 1}}",
        "Fails unless the variable `free` is above 0. Takes one, and gives it back however the \
         child ends.",
    ),
    Kind::block("queue", &[Param::input("capacity"), Param::input("like").or(0.0)], queue)
        .typed(queue_type)
        .having(&[Property::HasNoDiagram])
        .doc(
            "len(queue(8, like=[0, 0]))",
            "As a variable's first value: an empty queue with room for `capacity` items of the \
             type of `like`. `len` counts them, `q[0]` is the oldest, and its length is what is \
             recorded.",
        ),
    Kind::block("appended", &[Param::input("queue"), Param::input("item")], appended)
        .typed(appended_type)
        .doc(
            "len(appended(inbox, t))",
            "The queue with one more item, unless it is full. With it an `on_` assignment can \
             push.",
        ),
    Kind::behavior(
        "push",
        &[Param::input("value"), Param::new("into", Role::Target)],
        Runs::Never,
        push,
    )
    .typed(typing::gives_float)
    .having(&[Property::HasNoDiagram])
    .doc("{push: t, into: inbox}", "Appends a value to a queue, or fails when that is full."),
    Kind::behavior(
        "take",
        &[
            Param::new("queue", Role::Target),
            Param::new("into", Role::Target).optional(),
            Param::input("where").meaning(Meaning::ItemFilter).or(1.0),
        ],
        Runs::Never,
        take,
    )
    .typed(take_type)
    .having(&[Property::HasNoDiagram])
    .doc(
        "{take: inbox, into: a, where: item > 0}",
        "Moves the oldest `item` that meets `where` from a queue into a variable, or fails.",
    ),
    Kind::behavior(
        "send",
        &[
            Param::new("assignments", Role::Deliveries),
            Param::new("to", Role::Text).meaning(Meaning::Receivers),
            Param::new("where", Role::Pair).meaning(Meaning::Filter).or(1.0),
        ],
        Runs::Never,
        send,
    )
    .reading(Neighbours::Receivers)
    .ending(|_| (true, false))
    .having(&[Property::HasNoDiagram])
    .doc(
        "{send: {a: other.a + 1}, to: crowd, where: other.id != id}",
        "Writes the variables of a group's active agents, the sender included, after all trees \
         have ticked. A queue is appended to, and a full one drops the item with a warning. \
         `other` is the receiver, read at delivery; all else is read at sending.",
    ),
    Kind::behavior(
        "tag",
        &[Param::new("tags", Role::Symbols), Param::child("do")],
        Runs::AsItsChild,
        tag,
    )
    .having(&[Property::Tags])
    .ending(|e| e.passed_on())
    .doc("{tag: busy, do: {wait: 1}}", "Gives its child tags, as the option `tags` does."),
    Kind::block("tagged", &[Param::input("symbol")], tagged)
        .typed(tagged_type)
        .having(&[Property::GivesTruth])
        .doc(
            "tagged('busy')",
            "1 while a node with that tag is running, in the agent's own tree or the model's.",
        ),
];

fn semaphore(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let mut taken = None;
    b.on_start(|b| {
        let mut target = b.target("free")?;
        // An element's index may change before it is given back.
        for (is_chosen, _) in &mut target.choices {
            *is_chosen = b.keep(*is_chosen);
        }
        let free = target.value(g).into_float().map_err(|error| error.at(b.span("free")))?;
        b.jump_if(g.not(g.lt(0.0, free)), exits.failure);
        b.model.write(&target, &Value::float(g.sub(free, 1.0)))?;
        taken = Some((target, g.add(free, 1.0)));
        Ok(())
    })?;
    let mut outcome = Ok(());
    let give_back = b.procedure(|b| {
        if let Some((target, more)) = taken {
            outcome = b.model.write(&target, &Value::float(more));
        }
    });
    b.model.call_on_halt(give_back);
    b.tick_then(b.required("do"), exits, |b, _| b.model.code().emit(Statement::Call(give_back)));
    outcome
}

fn queue_type(s: &mut Typing) -> Result<Type> {
    let capacity = s.size("capacity")?;
    let like = s.any("like");
    match like.shape {
        Shape::Single => Ok(Type { shape: Shape::Queue(capacity, None), ..like }),
        Shape::Vector(width) => Ok(Type { shape: Shape::Queue(capacity, Some(width)), ..like }),
        _ => Err(s.error("like", "an item is a float, a symbol or a vector")),
    }
}

fn queue(b: &mut Block) -> Result<Value> {
    b.bake_size("capacity")?;
    b.value("like");
    let count = b.ty.shape.count();
    b.model.spend(count)?;
    Ok(Value::typed(b.ty, vec![b.g.constant(0.0); count]))
}

fn appended_type(s: &mut Typing) -> Result<Type> {
    let wanted = s.checked(s.required("queue"), Type::item)?;
    let item = s.any("item");
    if item != wanted {
        return Err(
            s.error("item", format!("this is {item}, but an item of the queue is {wanted}"))
        );
    }
    Ok(s.any("queue"))
}

fn appended(b: &mut Block) -> Result<Value> {
    let queue = Queue::of(b.g, b.value_through("queue", Gate::Queue))?;
    let item = b.value("item");
    b.model.spend(item.terms.len())?;
    Ok(queue.pushed(b.g, &item))
}

fn take_type(s: &mut Typing) -> Result<Type> {
    let item = s.checked(s.required("queue"), Type::item)?;
    if let Some(into) = s.argument("into") {
        s.model.writes(into, item);
    }
    s.float("where")
}

fn push(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let item = b.value("value");
    let target = b.target("into")?;
    let queue = Queue::of(g, target.value(g)).map_err(|error| error.at(b.span("into")))?;
    target.accept(queue.item, &item).map_err(|error| error.at(b.span("into")))?;
    b.jump_if(queue.is_full(g), exits.failure);
    b.model.write(&target, &queue.pushed(g, &item))?;
    b.succeed(exits);
    Ok(())
}

fn take(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let target = b.target("queue")?;
    let index = b.local();
    let next = b.label();
    let queue = Queue::of(g, target.value(g)).map_err(|error| error.at(b.span("queue")))?;
    b.set(index, -1.0);
    b.place(next);
    b.set(index, g.add(index, 1.0));
    b.jump_if(g.le(queue.len(g), index), exits.failure);
    let elements = queue.at(g, g.load(index)).terms;
    let copies: Vec<_> = elements.into_iter().map(|element| (b.local(), element)).collect();
    let item = Value::typed(queue.item, copies.iter().map(|&(copy, _)| g.load(copy)));
    b.set_all(copies);
    if let Some(condition) = b.argument("where") {
        let matches = b
            .model
            .value_with_item(condition, &item)
            .into_float()
            .map_err(|error| error.at(b.span("where")))?;
        b.require_finite(matches);
        b.jump_if(g.not(matches), next);
    }
    Queue::remove(b, &target, Some(index))?;
    if b.has("into") {
        let into = b.target("into")?;
        b.model.write(&into, &item).map_err(|error| error.at(b.span("into")))?;
    }
    b.succeed(exits);
    Ok(())
}

fn send(b: &mut Behavior, exits: Exits) -> Result<()> {
    b.model.send(b.required("assignments"), b.argument("where"))?;
    b.succeed(exits);
    Ok(())
}

fn tag(b: &mut Behavior, exits: Exits) -> Result<()> {
    b.tick(b.required("do"), exits);
    Ok(())
}

fn tagged_type(s: &mut Typing) -> Result<Type> {
    let symbol = s.any("symbol");
    if symbol != Type::SYMBOL {
        return Err(s
            .error("symbol", format!("a tag is a symbol, but this is {symbol}"))
            .hint("if a value hides the tag's name, quote it: 'like this'"));
    }
    Ok(Type::FLOAT)
}

fn tagged(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let symbol = b.value("symbol");
    let mut any = g.constant(0.0);
    for (tag, is_running) in b.model.tags() {
        any = g.or(any, g.and(g.eq(symbol.terms[0], tag), is_running));
    }
    Ok(Value::float(any))
}
