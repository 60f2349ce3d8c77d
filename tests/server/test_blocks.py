import pytest

from latchwork.server.blocks import PIECE_BYTES, DamagedStream, StreamReader, to_pieces


@pytest.mark.parametrize("size", [0, *range(PIECE_BYTES - 40, PIECE_BYTES - 20), 3 * PIECE_BYTES])
def test_rows_come_back_wherever_the_pieces_are_cut(size):
    rows = [(("t", "k", "gone"), None), (("t", "k", "i"), bytes(size))]
    pieces, reader = list(to_pieces(rows)), StreamReader()
    assert [is_last for _, is_last in pieces] == [False] * (len(pieces) - 1) + [True]
    assert all(0 < len(piece) <= PIECE_BYTES for piece, _ in pieces)
    assert [row for piece, _ in pieces for row in reader.feed(piece)] == rows
    reader.finish()


def test_any_changed_or_missing_byte_is_noticed():
    def read(stream):
        reader = StreamReader()
        reader.feed(stream)
        reader.finish()

    [(whole, _)] = to_pieces([(("t", "k", "i"), b"data")])
    for at in range(len(whole)):
        for stream in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises(DamagedStream):
                read(stream)
