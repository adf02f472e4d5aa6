"""One example for each case, from run to run."""

import base64
import copy
from uuid import NAMESPACE_DNS, uuid4, uuid5

from tests.runs.samples import a_result, assert_whole, many, writes
from tests.standins.server import Reply

ID = "0b5e55ed-0000-4000-8000-00000000000a"


def example_of(smith, result):
    return smith.runs[result["id"]].get("reference_example_id")


def unknown(result):
    return {name: value for name, value in result.items() if name != "inputs"}


def test_a_second_run_adds_an_experiment_and_leaves_the_examples_alone(upload, smith):
    upload(*many(250, outputs={"answer": 1}, split=["easy"]))
    before = copy.deepcopy(smith.examples)
    smith.requests.clear()
    upload(*many(250, outputs={"answer": 2}, split=["easy"]))

    assert len(before) == 250 and smith.examples == before and len(smith.experiments()) == 2
    assert not [request for request in writes(smith) if "examples" in request]
    assert len(smith.requests) <= 14
    assert_whole(smith, 500)


def test_an_example_follows_its_case_and_keeps_what_the_case_does_not_say(upload, smith):
    upload(a_result(inputs={"n": 1}, reference_outputs={"a": 1}, split=["easy"]))
    (example,) = smith.examples.values()
    example["metadata"]["note"] = "added in LangSmith"
    upload(a_result(inputs={"n": True}, split=["hard"]))
    upload(unknown(a_result(outcome="skipped")))

    assert list(smith.examples.values()) == [example]
    assert example["inputs"]["n"] is True and example["outputs"] == {"a": 1}
    assert example["metadata"]["note"] and example["metadata"]["dataset_split"] == ["hard"]
    assert {root["reference_example_id"] for root in smith.roots()} == {example["id"]}


def test_attachments_reach_the_example_and_are_sent_again_only_when_changed(upload, smith):
    def attached(data):
        photo = {"mime_type": "image/png", "base64": base64.b64encode(data).decode()}
        smith.requests.clear()
        assert not upload(a_result(attachments={"a.png": photo}))["problem"]
        (example,) = smith.examples.values()
        kind, stored = example["attachments"]["a_png"]
        assert kind.startswith("image/png")
        return stored, any("examples" in request for request in writes(smith))

    assert attached(b"old") == (b"old", True)
    assert attached(b"old") == (b"old", False)
    assert attached(b"new") == (b"new", True)


def test_cases_with_equal_inputs_stay_apart(upload, smith):
    for _ in range(2):
        upload(*many(3, inputs={}))
    assert len(smith.examples) == 3


def test_examples_with_equal_inputs_are_adopted_once_and_for_good(upload, smith):
    machinery = {"client": "<openai.OpenAI object at 0x7f>", "tmp_path": "/tmp/pytest-of-me/t0"}
    given = [
        {"inputs": {"q": "same"}, "outputs": {"a": 1}},
        {"inputs": {"q": "same"}, "outputs": {"a": 2}},
        {"inputs": machinery, "id": str(uuid5(NAMESPACE_DNS, "a"))},
        {"inputs": {"q": "logged", "corpus": ["long"]}, "id": str(uuid5(NAMESPACE_DNS, "b"))},
        {"inputs": {"q": "another", "more": "data"}},
    ]
    smith.add_dataset("shop", given)
    ids = list(smith.examples)
    results = [
        a_result("a", inputs={"q": "same"}, reference_outputs={"a": 1}),
        a_result("b", inputs={"q": "same"}),
        a_result("c", inputs={}),
        a_result("e", inputs={"q": "logged"}),
        a_result("d", inputs={"q": "another"}),
    ]
    upload(*results)
    adopted = [example_of(smith, result) for result in results]
    assert adopted[:4] == ids[:4] and adopted[4] not in ids

    upload(changed := a_result("c", inputs={"q": "reworded"}))
    assert example_of(smith, changed) == ids[2] and len(smith.examples) == 6


def test_a_case_keeps_its_example_when_its_parameters_change_places(upload, smith):
    upload(first := a_result("1-2", inputs={"a": 1, "b": 2}))
    swapped, new = (
        a_result("2-1", inputs={"b": 2, "a": 1}),
        a_result("1-2", inputs={"b": 1, "a": 2}),
    )
    upload(swapped, new)
    assert example_of(smith, swapped) == example_of(smith, first) != example_of(smith, new)
    assert len(smith.examples) == 2


def test_examples_under_the_ids_of_older_langsmith_plugins_are_adopted(upload, smith):
    dataset = smith.add_dataset("shop")
    ids = [str(uuid5(NAMESPACE_DNS, f"{dataset['id']}test_a.py::test_{n}")) for n in range(3)]
    smith.add_examples(dataset, [{"id": id, "inputs": {}} for id in ids])
    results = [
        a_result(node_id=f"test_a.py::test_{n}", name=f"test_{n}", inputs={}) for n in range(3)
    ]
    upload(*results)
    assert [example_of(smith, result) for result in results] == ids


def test_a_skipped_case_makes_no_second_copy_of_an_example_it_may_own(upload, smith):
    smith.add_dataset("shop", [{"inputs": {"case": "one"}}])
    upload(unknown(a_result(outcome="skipped")))
    upload(ran := a_result())
    assert [example_of(smith, ran)] == list(smith.examples) and len(smith.roots()) == 2


def test_a_given_id_is_used_and_never_taken_from_another_dataset(upload, smith):
    upload(first := a_result(example_id=ID.upper()))
    before = copy.deepcopy(smith.examples[ID])
    for _ in range(2):
        upload(moved := a_result("other", example_id=ID, suite="another"))
    assert example_of(smith, first) == ID and smith.examples[ID] == before
    assert set(smith.examples) == {ID, example_of(smith, moved)} and len(smith.examples) == 2


def test_the_users_own_dataset_is_never_written_to(upload, smith):
    read = {"metadata": {"lsproxy_dataset": "shop"}, "split": ["stale"]}
    assert "no dataset named 'shop'" in upload(a_result(example_id=ID, **read))["problem"]
    assert not smith.datasets

    smith.add_dataset("shop", [{"id": ID, "inputs": {"q": "curated"}}])
    before = copy.deepcopy(smith.examples)
    kept, gone = a_result(example_id=ID, **read), a_result("x", example_id=str(uuid4()), **read)
    upload(kept, gone)
    assert smith.examples == before
    assert (example_of(smith, kept), example_of(smith, gone)) == (ID, None)


def test_examples_that_another_shard_has_just_made_are_shared(upload, smith):
    upload(*many(3))
    smith.on("*/examples", Reply([]), times=1)
    assert upload(*many(5))["sent"] == 5
    assert len(smith.examples) == 5 and len(smith.refusals) == 1


def test_an_example_that_is_refused_holds_up_only_its_own_test(upload, smith):
    refusal = Reply({"detail": "does not match the dataset's schema"}, 400)
    smith.on("*/examples", lambda request: refusal if b"misfit" in request.body else None)
    status = upload(*many(9), a_result("misfit"))
    assert_whole(smith, 9)
    assert "test_it[misfit] was set aside" in status["problem"] and "schema" in status["problem"]
