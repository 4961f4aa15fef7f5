import json

import pytest

from benchmarks import longmemeval, stores


def question(name, asked, said):
    sessions = [
        [{"role": "user", "content": "Which tomato grows in shade?"}, {"role": "assistant", "content": "Few do."}],
        [
            {"role": "user", "content": said, "has_answer": not name.endswith("_abs")},
            {"role": "assistant", "content": "Nice."},
        ],
    ]
    return {
        "question_id": name,
        "question_type": "single-session-user",
        "question": asked,
        "haystack_session_ids": ["other", "answer_1"],
        "haystack_sessions": sessions,
        "answer_session_ids": ["answer_1"],
    }


@pytest.mark.parametrize("protocol", ["oracle", "s"])
def test_the_runner_scores_a_first_place_a_second_and_a_miss_and_skips_abstentions(
    tmp_path, monkeypatch, capsys, protocol
):
    for module in (stores, longmemeval):
        monkeypatch.setattr(module, "WORK", tmp_path)
    questions = [
        question("1", "What is my beagle called?", "My beagle is called Otto."),
        question("2", "Which tomato grows in shade on my balcony?", "I have a balcony."),
        question("3", "What was the answer about my vehicle?", "I drive a Fiat."),
        question("4_abs", "What is my cat called?", "My beagle is called Otto."),
    ]
    (file := tmp_path / "questions.json").write_text(json.dumps(questions))
    longmemeval.main([str(file), "--protocol", protocol, "--words", "--no-peer"])
    printed = capsys.readouterr().out
    assert "3 questions, 1 skipped" in printed
    assert "0.667 / 0.500" in printed


def test_another_file_is_refused_by_name(tmp_path, capsys):
    (file := tmp_path / "other.json").write_text('[{"question": "?"}]')
    with pytest.raises(SystemExit):
        longmemeval.main([str(file)])
    assert "not a LongMemEval file" in capsys.readouterr().err
