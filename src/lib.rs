mod diagnostic;
mod ir;
mod nodes;
mod syntax;
