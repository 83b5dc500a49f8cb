import signal
import subprocess
import sys

import pytest


def python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_the_readers_and_bad_input_do_not_wait_for_torch():
    program = """
import contextlib, sys
import gridlm.cli
for arguments in (["--help"], ["--version"], ["classify", "absent.csv", "--labels", "absent.csv"]):
    with contextlib.suppress(SystemExit):
        gridlm.cli.main(arguments)
gridlm.read_days, gridlm.suggest_days, gridlm.evaluate_labels
print(sorted({"sklearn", "torch", "transformers"} & set(sys.modules)))
"""
    assert python(program).endswith("\n[]\n")


@pytest.mark.parametrize("first", ["import gridlm", "import gridlm.modeling.pipeline_micl"])
def test_transformers_knows_the_classifier_whenever_it_is_imported(first):
    program = f"""
{first}
from transformers import AutoConfig, AutoModel, pipelines
print(type(AutoModel.from_config(AutoConfig.for_model("micl", backbone_name=None))).__name__)
print("time-series-classification" in pipelines.get_supported_tasks())
"""
    assert python(program).split() == ["MICLForTimeSeriesClassification", "True"]


@pytest.mark.parametrize("library_raises", ["KeyboardInterrupt", "ImportError"])
def test_ctrl_c_during_an_import_gets_one_line(library_raises):
    program = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
from gridlm.cli import main

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "typer":
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise {library_raises} from None

sys.addaudithook(interrupt)
main(["--version"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, "Interrupted. Unfinished outputs were discarded.\n")


def test_text_that_the_terminal_cannot_show_is_escaped(tmp_path):
    cases = tmp_path / "cases.csv"
    cases.write_text("fault,strategy\nOil leak at the valve,Replace the 垫 gasket.\n", encoding="utf-8")
    program = f"""
import sys
from gridlm.cli import main
sys.stdout.reconfigure(encoding="cp1252")
sys.argv = ["gridlm", "draft", "--cases", {str(cases)!r}, "Oil leak at the valve"]
main()
"""
    assert r"Replace the \u57ab gasket." in python(program)
