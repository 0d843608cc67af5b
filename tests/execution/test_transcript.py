import random

from mergen_sandbox.execution.transcript import read_transcript


def test_a_character_split_by_an_event_or_a_frame_stays_whole():
    stdout = b"\xc3" + b"\x1emergen:line\x1f2\x1e" + b"\xa9"
    parts = read_transcript(stdout, [(99, b"\xc3"), (99, b"\xbc")]).parts
    assert [(part.kind, part.text) for part in parts] == [("output", "é"), ("stderr", "ü")]


def test_forged_events_never_crash_the_reader_or_carry_escapes():
    generator = random.Random(1)
    pieces = [b"\x1emergen:", b"\x1e", b"\x1f", b"\x1b[2J", b"\xff", b"9" * 5000, b"-1", b"7"]
    pieces += [b"\x1emergen:%b\x1f" % kind for kind in (b"line", b"error", b"sign", b"warning", b"message")]
    for _ in range(2000):
        transcript = read_transcript(b"".join(generator.choices(pieces, k=12)), [])
        texts = [part.text for part in transcript.parts] + [str(transcript.error)]
        assert not set("".join(texts)) & set("\x1b\x1e\x1f")
