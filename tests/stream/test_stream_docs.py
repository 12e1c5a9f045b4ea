"""The examples of docs/stream.md run as they are written."""

from manual import examples

from pytest_tsbad.corpus import demo_corpus, write_corpus


def test_the_examples_hold_what_they_assert(pytester):
    *steps, on_a_corpus = examples("docs/stream.md")
    exec("\n".join(steps), {})
    assert (pytester.path / "detector.npz").is_file()

    pytester.makepyfile(test_example=on_a_corpus)
    write_corpus(demo_corpus().series[:1], pytester.mkdir("corpus"))
    result = pytester.runpytest_subprocess("--tsb-ad-m-path=corpus")
    assert result.ret == 0
    assert result.parseoutcomes()["passed"] >= 1
