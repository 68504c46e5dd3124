import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from celltally.io.tables import text_files


def read_back(folder, text, encoding):
    (folder / "table").write_bytes(text.encode(encoding))
    with text_files.open_text(folder / "table") as (stream, _):
        return stream.read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(st.text("aZ09\t,;#\néµü€", max_size=40))
@example("!#µ")
def test_any_text_comes_back(tmp_path_factory, encoding, text):
    assert read_back(tmp_path_factory.getbasetemp(), text, encoding) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_sample_of_a_large_file_cuts_no_character(tmp_path, monkeypatch, encoding):
    text = "éé,細é\n" * 30
    for size in range(60, 80):
        monkeypatch.setattr(text_files, "_SAMPLED_BYTES", size)
        assert read_back(tmp_path, text, encoding) == text
