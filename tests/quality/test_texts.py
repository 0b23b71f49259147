"""Files of text as people save them."""

import pytest

from device_agents.errors import UsageError
from orchestrator.export.labels import Classes
from orchestrator.export.texts import texts_in

CLASSES = Classes(["NEGATIVE", "POSITIVE"])
EXPECTED = [("Warm, and funny", 1), ("A café of clichés", 0)]
FILES = {
    "plain.csv": 'text,label\n"Warm, and funny",positive\nA café of clichés,negative\n',
    "excel.csv": "\ufeffSentence;Class\r\nWarm, and funny;1\r\nA café of clichés;0\r\n;\r\n",
    "titled.csv": 'My reviews\n\nid,label,review\n7,Positive,"Warm, and funny"\n9,Negative,A café of clichés',
    "headless.tsv": "positive\tWarm, and funny\rnegative\tA café of clichés\r",
    "tabbed.txt": "Warm, and funny\t1\nA café of clichés\t0\n",
    "records.jsonl": '{"text": "Warm, and funny", "label": 1}\n\n{"label": 0, "text": "A café of clichés"}\n',
}


def read(path):
    return [(one.text, CLASSES.number(one.label, one.name)) for one in texts_in(path, CLASSES)]


@pytest.mark.parametrize("name", FILES)
def test_every_usual_form_gives_the_same_samples(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert read(tmp_path / name) == EXPECTED


def test_lines_have_no_labels_and_folders_name_theirs(tmp_path):
    (tmp_path / "lines.txt").write_text("".join(f"{text}\n\n" for text, _ in EXPECTED), "utf-8")
    assert read(tmp_path / "lines.txt") == [(text, Classes.NONE) for text, _ in EXPECTED]
    for (text, _), name in zip(EXPECTED, ("Positive", "negative"), strict=True):
        (tmp_path / "all" / name).mkdir(parents=True)
        (tmp_path / "all" / name / "1.txt").write_text(text, "utf-8")
        (tmp_path / "all" / name / "._1.txt").write_bytes(b"\xff")
    assert read(tmp_path / "all") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILES["plain.csv"].encode("cp1252"), "not text in UTF-8"),
        (FILES["plain.csv"].encode("utf-16"), "not text in UTF-8"),
        (b"text,label\nWarm, and funny,positive\n", "line 2, has 3 of 2 columns"),
        (b"text,label\nFine,neutral\n", "line 2: the checkpoint has no class 'neutral'"),
        (b"label\npositive\nnegative\n", "Cannot tell which columns"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(content, message, tmp_path):
    (tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "s.csv")
