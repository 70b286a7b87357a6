"""`train` and `evaluate`, as a user runs them, and the files between them."""

import json
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

from netwarden import NetwardenError, storage
from netwarden.testing import Traffic, drive
from netwarden_learning.labelled.evaluation import Evaluation
from netwarden_learning.models import load_any

PLUGINS = ["negsel", "ipso-bp"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, netwarden):
    folder, random = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    rows = [f"{size:.0f},{random.random():.3f},normal" for size in random.normal(500, 50, 800)]
    rows += [f"{size:.0f},{random.random():.3f},flood" for size in random.normal(9000, 500, 200)]
    rows += ["NaN,0.5,normal", "Infinity,0.5,flood"]
    (folder / "table.csv").write_text("\n".join(["size,rate,label", *rows]))
    for plugin in PLUGINS:
        netwarden("train", plugin, folder / "table.csv", "--output", folder / plugin)
    return folder


@pytest.mark.parametrize("plugin", PLUGINS)
def test_evaluate_counts_right_and_wrong_verdicts(netwarden, folder, tmp_path, plugin):
    rows = (
        ["normal,0.5,500"] * 4 + ["normal,0.5,9000"] + ["flood,0.5,9000"] * 3 + ["worm,0.5,500"] * 2
    )
    (tmp_path / "test.csv").write_text("\n".join(["label,rate,size", *rows]))
    lines = netwarden("evaluate", folder / plugin, tmp_path / "test.csv").stdout.splitlines()
    assert [line[:20].split() for line in lines[:3]] == [
        ["Precision", "75.00%"], ["Recall", "60.00%"], ["False", "alarms", "20.00%"],
    ]  # fmt: skip
    assert [line.split() for line in lines[-4:]] == [
        ["normal", "4", "1"], ["attack", "2", "3"], ["flood", "0", "3"], ["worm", "2", "0"],
    ]  # fmt: skip


def test_what_one_class_cannot_tell_is_null_in_json(netwarden, folder, tmp_path):
    (tmp_path / "test.csv").write_text("size,rate,label\n500,0.5,normal\n")
    done = netwarden("evaluate", folder / "ipso-bp", tmp_path / "test.csv", "--format", "json")
    found = json.loads(done.stdout)
    assert (found["recall"], found["auc"], found["false_alarms"]) == (None, None, 0)


def test_the_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    kinds = random.choice(["normal", "worm", "scan"], 500).astype(object)
    scores = (random.random(500) + 0.3 * (kinds != "normal")).round(1)
    figures, truth = Evaluation.of(kinds, scores, 0.6).figures(), kinds != "normal"
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert figures["precision"] == pytest.approx(metrics.precision_score(truth, scores > 0.6))
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, scores > 0.6))


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_model_of_other_features_is_refused_for_replay_with_the_reason(folder, plugin):
    name = plugin.replace("-", "_")
    with pytest.raises(NetwardenError, match=r"cannot be computed from packets \(size, rate\)"):
        drive(name, Traffic(), {f"{name}.model": folder / plugin})


def test_a_model_of_another_kind_is_refused(folder, tmp_path):
    with pytest.raises(NetwardenError, match="holds a negsel model"):
        drive("ipso_bp", Traffic(), {"ipso_bp.model": folder / "negsel"})
    storage.save(tmp_path / "other", "tree", 1, {}, {})
    with pytest.raises(NetwardenError, match="not a detector's model"):
        load_any(tmp_path / "other")


@pytest.mark.parametrize("plugin", PLUGINS)
def test_any_array_that_is_missing_or_does_not_fit_is_called_damage(folder, tmp_path, plugin):
    kind, (version, meta, arrays) = storage.load_any(folder / plugin)
    for name, array in arrays.items():
        wrong = [np.zeros(0), np.array(["x"]), array * np.nan]
        wrong += [array + 1000] if array.dtype.kind == "i" else []
        without = {key: value for key, value in arrays.items() if key != name}
        for changed in without, *(arrays | {name: each} for each in wrong):
            storage.save(tmp_path / "model", kind, version, meta, changed)
            with pytest.raises(NetwardenError, match="is damaged"):
                load_any(tmp_path / "model")


@pytest.mark.parametrize(
    ("plugin", "label", "message"),
    [
        ("ipso-bp", "normal", "one class only, normal"),
        ("ipso-bp", "calm", "one of its labels (calm) means normal, name it with --normal"),
        ("negsel", "normal", "takes 20 normal rows, and the input has 2"),
    ],
)
def test_too_little_to_learn_from_writes_nothing(netwarden, tmp_path, plugin, label, message):
    (tmp_path / "table.csv").write_text(f"size,label\n1,{label}\n2,{label}\n")
    done = netwarden("train", plugin, tmp_path / "table.csv", "-o", tmp_path / "model", status=1)
    assert message in done.stderr
    assert not (tmp_path / "model").exists()


def test_the_model_never_overwrites_its_input(netwarden, folder):
    netwarden("train", "ipso-bp", folder / "table.csv", "-o", folder / "table.csv", status=2)
    assert (folder / "table.csv").read_text().startswith("size,")


@pytest.mark.parametrize("name", ["manifest.tsv", "link", "settings.toml", "day/calm.pcap"])
def test_the_model_replaces_nothing_that_training_reads(netwarden, tmp_path, name):
    (tmp_path / "day").mkdir()
    Traffic().udp("10.0.0.5:5000", "10.0.0.6:53").write(tmp_path / "day/calm.pcap")
    (tmp_path / "manifest.tsv").write_text("file\tclass\nday/calm.pcap\tbenign\n")
    (tmp_path / "link").symlink_to("manifest.tsv")
    (tmp_path / "settings.toml").touch()
    arguments = tmp_path / "day", "--config", tmp_path / "settings.toml", "-o", tmp_path / name
    assert "is also an input" in netwarden("train", "negsel", *arguments, status=2).stderr


def test_a_full_disk_leaves_the_old_model(folder, tmp_path):
    (tmp_path / "model").write_text("old")
    command = [sys.executable, "-m", "netwarden", "train", "ipso-bp", folder / "table.csv"]
    done = subprocess.run(
        [*command, "-o", tmp_path / "model"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write" in done.stderr) == (1, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_budget_that_is_no_share_is_refused(netwarden, folder, tmp_path):
    arguments = folder / "table.csv", "--false-alarms", "nan", "-o", tmp_path / "model"
    assert "from 0 to 1" in netwarden("train", "negsel", *arguments, status=2).stderr


def test_ctrl_c_keeps_the_best_model(folder, tmp_path):
    command = [sys.executable, "-m", "netwarden", "train", "ipso-bp", tmp_path / "table.csv"]
    (tmp_path / "table.csv").write_text((folder / "table.csv").read_text() + "\n500,0.5,flood" * 5)
    command += ["--steps", "100000000", "--output", tmp_path / "model"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "training on" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "kept the best model" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    normal, flood = load_any(tmp_path / "model").scores(np.array([[500, 0.2], [9000, 0.2]]))
    assert normal < 0.5 < flood
