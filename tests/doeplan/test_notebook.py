"""A notebook, executed in a real kernel."""

import html
import json

import nbformat
from nbclient import NotebookClient

PLOTLY = "application/vnd.plotly.v1+json"
CELLS = [
    """
import doeplan
design = doeplan.design(factor=["Wax $=1..2", "Oil $=2..5", "C=0..1"], type="factorial", replicates=2, seed=1)
runs = design.runs[["Wax $", "Oil $", "C"]]
runs = runs.assign(Yield=10 * runs["Wax $"] + runs["Oil $"] + [0.3, -0.1, 0.2, -0.4] * 4)
analysis = doeplan.analyze(runs, response="Yield")
print(*analysis.figures(), sep="\\n")
""",
    "analysis",
    "design",
    "import plotly.io; plotly.io.renderers.default = 'notebook'; analysis",
]


def test_each_output_is_small_and_stands_alone_and_no_text_is_a_formula(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PLOTLY_RENDERER", "plotly_mimetype")  # as in Jupyter, wherever the tests run
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    titles = "".join(output.text for output in notebook.cells[0].outputs if output.name == "stdout").splitlines()
    shown = [output.data for output in notebook.cells[1].outputs]
    drawn = [html.unescape(data[PLOTLY]["layout"]["title"]["text"]) for data in shown if PLOTLY in data]
    assert len(titles) > 2 and sorted(drawn) == sorted(titles)
    texts = [data["text/html"] for data in shown if "text/html" in data]
    assert "Wax $" in texts[0]
    assert all("mathjax_ignore" in text.partition(">")[0] and "<script" not in text for text in texts)
    assert len(json.dumps(notebook.cells[:3])) < 500_000  # plotly.js alone is ten times that
    exported = notebook.cells[3].outputs[-1].data["text/html"]
    assert exported.count("<figure") == len(titles) and 2e6 < len(exported) < 8e6  # one copy serves them all
