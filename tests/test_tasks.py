import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from scripted import tasks_of

from evo2.errors import Evo2Error
from evo2.tasks.graders import words

ROWS = [
    {"id": "1", "input": "Bond, James?\nSay it", "answer": "007"},
    {"id": "2", "input": "Sodium, in café", "answer": "NA"},
]
CSV = 'id,input,answer\n1,"Bond, James?\nSay it",007\n2,"Sodium, in café",NA\n'
JSONL = "\n".join(map(json.dumps, ROWS))


def read(project, name, content, *settings):
    if content is not None:
        (project.folder / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    tasks = tasks_of(
        project.recipe, f"tasks.path={project.folder / name}", "tasks.test=0", *settings
    )
    return [
        {"id": id, "input": t.input, "answer": t.answer} for id, t in sorted(tasks.by_id.items())
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", JSONL),
        ("t.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        ("t.jsonl.gz", gzip.compress(JSONL.encode())),
        ("t.json", json.dumps(ROWS)),
        ("t.csv", CSV),
        (
            "T.CSV",
            "\ufeffMy tasks,,\n\n" + CSV.replace("id,input,answer", " ID,Input ,Answer,") + ",,\n",
        ),
        ("t.csv", 'id;input;answer\r\n1;"Bond, James?\r\nSay it";007\r\n2;Sodium, in café;NA'),
        ("t.tsv", 'id\tinput\tanswer\n1\t"Bond, James?\nSay it"\t007\n2\tSodium, in café\tNA'),
    ],
)
def test_every_kind_of_file_gives_the_same_tasks(project, name, content):
    assert read(project, name, content) == ROWS


def test_parquet(project):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), project.folder / "t.parquet")
    assert read(project, "t.parquet", None) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", "", "list of records"),
        ("t.jsonl", JSONL + "\n{oops", "line 3 is not JSON"),
        ("t.jsonl", JSONL + "\n" + JSONL, "2 tasks .* have the id"),
        ("t.jsonl", '{"question": "q", "answer": "a"}', "no `input`; its columns are question"),
        ("t.csv", "id,input,answer\n1,q,\n", "Task 1 .* no `answer`"),
        ("t.csv", "id,input,answer\n1,a, b,c\n", "line 2 has more cells"),
        ("t.csv", CSV.encode("cp1252"), "not UTF-8"),
        ("t.parquet", "text", "Cannot read"),
        ("t.txt", "text", "must end in"),
    ],
)
def test_a_bad_file_names_its_cause(project, name, content, message):
    with pytest.raises(Evo2Error, match=message):
        read(project, name, content)


def test_an_ambiguous_number_is_refused(project):
    with pytest.raises(Evo2Error, match="'1,5'; write numbers like"):
        read(project, "t.csv", "input;answer\nq;1,5\n", "tasks.grader=numeric")


def test_synthetic_tasks_are_seeded_and_answerable():
    tasks = tasks_of("quickstart")
    assert tasks.synthetic and tasks.fingerprint == tasks_of("quickstart").fingerprint
    assert tasks.fingerprint != tasks_of("quickstart", "tasks.seed=1").fingerprint
    for task in tasks.by_id.values():
        own = [turn for turn in task.context if turn["speaker"] in task.input]
        assert set(words(task.answer)) <= set(
            words(" ".join(f"{t['text']} {t['date']}" for t in own))
        )
