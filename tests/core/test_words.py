from types import SimpleNamespace

from hpo.core import words


def test_a_printed_word_is_quoted_as_the_shell_wants_it(monkeypatch):
    for system, quoted in {"nt": '"my run/a&b"', "posix": "'my run/a&b'"}.items():
        monkeypatch.setattr(words, "os", SimpleNamespace(name=system))
        assert words.quote_for_shell("my run/a&b") == quoted
        assert words.quote_for_shell("C:/runs/a-1.hpo") == "C:/runs/a-1.hpo"
