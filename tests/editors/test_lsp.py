"""Drives `blocktree lsp` through pytest-lsp, with the capabilities of real editors.

The program is named by the environment variable BLOCKTREE.
"""

import asyncio
import os
import subprocess
import zipfile
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

BLOCKTREE = os.environ["BLOCKTREE"]
PATIENCE = 30

MODEL = """\
import: kinds.yaml
params: {größe: 2, name: "'😀'", speed: 3}  # in metres
signals: {tag: "'😀'", x: lag(größe * speed)}
tree: {xml: tree.xml}
"""
FILES = {
    "model.yaml": MODEL,
    "kinds.yaml": "define:\n  lag: {args: [u, tau=1], node: 'lowpass(u, tau)'}\n"
    "  Drive: {args: [at], node: {wait: at}}\n",
    "tree.xml": '<root>\r\n<BehaviorTree ID="é"><Drive at="{speed}"/></BehaviorTree>\r\n</root>',
    "faster/model.yaml": "extends: ../model.yaml\nparams: {speed: 4}\n",
}


class Editor:
    """Holds texts as an editor does, and counts positions with the client's own codec."""

    def __init__(self, client, folder, encoding):
        self.client = client
        self.folder = folder
        self.codec = PositionCodec(encoding)
        self.texts = dict(FILES)
        self.versions = {}

    def uri(self, name):
        return (self.folder / name).as_uri()

    def name(self, uri):
        return Path(to_fs_path(uri)).relative_to(self.folder).as_posix()

    async def type(self, name, text):
        """Opens or changes a file, and returns its problems."""
        self.texts[name] = text
        version = self.versions[name] = self.versions.get(name, 0) + 1
        uri = self.uri(name)
        if version == 1:
            item = types.TextDocumentItem(uri, "yaml", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version=version, uri=uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            params = types.DidChangeTextDocumentParams(document, [change])
            self.client.text_document_did_change(params)
        return await self.problems(name)

    async def problems(self, name):
        # The server publishes what is pending before it answers this.
        await self.fixes(name)
        return list(self.client.diagnostics[self.uri(name)])

    async def fixes(self, name):
        everything = types.Range(types.Position(0, 0), types.Position(999, 0))
        params = types.CodeActionParams(
            self.document(name), everything, types.CodeActionContext([])
        )
        return await asyncio.wait_for(self.client.text_document_code_action_async(params), PATIENCE)

    def document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def after(self, name, words):
        """The arguments of a request with the cursor right after these words."""
        text = self.texts[name]
        lines = text[: text.index(words) + len(words)].split("\n")
        position = types.Position(len(lines) - 1, self.codec.client_num_units(lines[-1]))
        return {"text_document": self.document(name), "position": position}

    def offset(self, name, position):
        lines = self.texts[name].splitlines(keepends=True)
        own = self.codec.position_from_client_units(lines, position)
        return len("".join(lines[: own.line])) + own.character

    def text_at(self, name, stretch):
        return self.texts[name][self.offset(name, stretch.start) : self.offset(name, stretch.end)]

    def apply(self, edit):
        changes = dict(edit.changes or {})
        changes.update({own.text_document.uri: own.edits for own in edit.document_changes or []})
        for uri, edits in changes.items():
            name = self.name(uri)
            for own in reversed(edits):
                text = self.texts[name]
                start = self.offset(name, own.range.start)
                end = self.offset(name, own.range.end)
                self.texts[name] = text[:start] + own.new_text + text[end:]


@pytest_lsp.fixture(
    params=["visual-studio-code", "neovim"],
    config=ClientServerConfig(server_command=[BLOCKTREE, "lsp"]),
)
async def client(request, tmp_path, lsp_client: LanguageClient):
    folder = tmp_path.resolve() / "a földer"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    params = types.InitializeParams(client_capabilities(request.param), root_uri=folder.as_uri())
    result = await lsp_client.initialize_session(params)
    lsp_client.editor = Editor(lsp_client, folder, result.capabilities.position_encoding)
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
def editor(client):
    return client.editor


async def test_an_error_has_its_place_and_a_fix(editor):
    (problem,) = await editor.type("model.yaml", MODEL.replace("* speed", "* sped"))
    assert problem.message == "nothing is called `sped`\nhint: did you mean `speed`?"
    assert editor.text_at("model.yaml", problem.range) == "sped"
    (fix,) = await editor.fixes("model.yaml")
    editor.apply(fix.edit)
    assert editor.texts["model.yaml"] == MODEL
    assert await editor.type("model.yaml", MODEL) == []


async def test_an_unsaved_file_counts_for_the_model_that_reads_it(editor):
    assert await editor.type("model.yaml", MODEL) == []
    await editor.type("kinds.yaml", FILES["kinds.yaml"].replace("lag", "slow"))
    (problem,) = await editor.problems("model.yaml")
    assert editor.text_at("model.yaml", problem.range) == "lag"
    await editor.type("kinds.yaml", FILES["kinds.yaml"])
    (problem,) = await editor.type("tree.xml", FILES["tree.xml"].replace("Drive", "Drvie"))
    assert editor.text_at("tree.xml", problem.range) == "Drvie"
    assert await editor.problems("model.yaml") == []


async def test_a_half_typed_call_is_completed_and_explained(client, editor):
    await editor.type("model.yaml", MODEL + "results:\n  y: lag(1, grö")
    place = editor.after("model.yaml", "lag(1, grö")
    items = await client.text_document_completion_async(types.CompletionParams(**place))
    by_label = {item.label: item for item in items}
    assert {"tau=", "speed", "integrator"} <= set(by_label)
    assert editor.text_at("model.yaml", by_label["größe"].text_edit.range) == "grö"
    found = await client.text_document_signature_help_async(types.SignatureHelpParams(**place))
    (signature,) = found.signatures
    start, end = signature.parameters[found.active_parameter].label
    assert (signature.label, signature.label[start:end]) == ("lag(u, tau=1)", "tau=1")


async def test_a_name_has_a_type_a_definition_and_uses(client, editor):
    await editor.type("model.yaml", MODEL)
    place = editor.after("model.yaml", "* spe")
    hover = await client.text_document_hover_async(types.HoverParams(**place))
    assert "param: a float" in hover.contents.value
    assert editor.text_at("model.yaml", hover.range) == "speed"
    (definition,) = await client.text_document_definition_async(
        types.DefinitionParams(**editor.after("model.yaml", "x: la"))
    )
    assert (editor.name(definition.uri), definition.range.start.line) == ("kinds.yaml", 1)
    context = types.ReferenceContext(include_declaration=True)
    uses = await client.text_document_references_async(
        types.ReferenceParams(context=context, **place)
    )
    names = [editor.name(use.uri) for use in uses]
    assert names == ["faster/model.yaml", "model.yaml", "model.yaml", "tree.xml"]
    assert {editor.text_at(editor.name(use.uri), use.range) for use in uses} == {"speed"}


async def test_a_rename_reaches_every_file_or_is_refused(client, editor):
    await editor.type("model.yaml", MODEL)
    place = editor.after("model.yaml", "* spe")
    with pytest.raises(JsonRpcException, match="taken"):
        await client.text_document_rename_async(types.RenameParams(new_name="größe", **place))
    word = await client.text_document_prepare_rename_async(types.PrepareRenameParams(**place))
    assert editor.text_at("model.yaml", word) == "speed"
    editor.apply(await client.text_document_rename_async(types.RenameParams(new_name="v", **place)))
    assert editor.texts == {name: text.replace("speed", "v") for name, text in FILES.items()}


async def test_the_outline_is_nested(client, editor):
    await editor.type("model.yaml", MODEL)
    params = types.DocumentSymbolParams(editor.document("model.yaml"))
    sections = await client.text_document_document_symbol_async(params)
    assert [section.name for section in sections] == ["import", "params", "signals", "tree"]
    assert [signal.name for signal in sections[2].children] == ["tag", "x"]
    assert editor.text_at("model.yaml", sections[2].children[1].range) == "x: lag(größe * speed)"


async def test_no_text_ends_the_server(client, editor):
    os.mkfifo(editor.folder / "pipe")
    texts = [
        "",
        "\0",
        "[" * 5000,
        "signals: {x: " + "(" * 5000 + "}",
        "<root><" * 500,
        "a: &a [*a]",
        "extends: model.yaml",
        "import: pipe",
        "signals: {x: 'fill(0, 1e18)'}",
    ]
    for text in texts:
        assert await editor.type("model.yaml", text), text
        place = editor.after("model.yaml", text[:20])
        await client.text_document_completion_async(types.CompletionParams(**place))
        await client.text_document_hover_async(types.HoverParams(**place))
    await editor.type("model.yaml", "title: \ud800")
    assert await editor.type("model.yaml", "\ufeff" + MODEL) == []


async def test_other_programs_files_are_left_alone(editor):
    assert await editor.type("compose.yaml", "version: 3\nservices: {db: {image: x}}\n") == []
    assert await editor.type("package.xml", "<package><name>x</name></package>") == []


DESCRIPTION = """\
<fmiModelDescription fmiVersion="2.0" modelName="m" guid="1">
  <CoSimulation modelIdentifier="m"/>
  <ModelVariables>
    <ScalarVariable name="level" valueReference="0" causality="output"><Real/></ScalarVariable>
  </ModelVariables>
  <ModelStructure><Outputs><Unknown index="1"/></Outputs></ModelStructure>
</fmiModelDescription>
"""


async def test_an_fmu_is_described_but_its_code_is_not_loaded(client, editor):
    mark = editor.folder.parent / "loaded"
    code = "#include <stdio.h>\n__attribute__((constructor)) void f(void) "
    code += f'{{ fclose(fopen("{mark}", "w")); }}'
    library = editor.folder / "m.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    await asyncio.to_thread(subprocess.run, command, input=code.encode(), check=True)
    with zipfile.ZipFile(editor.folder / "m.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", DESCRIPTION)
        archive.write(library, "binaries/linux64/m.so")
    model = "solver: {method: euler}\nsignals:\n  m: fmu('m.fmu')\n  x: integrator(m.level)\n"
    assert await editor.type("plant.yaml", model) == []
    place = editor.after("plant.yaml", "(m.")
    items = await client.text_document_completion_async(types.CompletionParams(**place))
    assert [item.label for item in items] == ["level"]
    assert not mark.exists()
    # A run does load it.
    (editor.folder / "plant.yaml").write_text(model)
    await asyncio.to_thread(subprocess.call, [BLOCKTREE, "run", "plant.yaml"], cwd=editor.folder)
    assert mark.exists()
