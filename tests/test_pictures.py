import pytest
from PIL import Image

from mergen_sandbox.pictures import load_picture


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_picture_is_judged_by_its_content_and_stays_usable_without_its_file(tmp_path, kind):
    path = tmp_path / "plot.txt"
    Image.new("L", (30, 20), 255).save(path, kind)
    picture = load_picture(path)
    path.unlink()
    assert (picture.format, picture.size, picture.getpixel((3, 3))) == (kind, (30, 20), 255)


def test_one_that_is_cut_short_too_large_or_of_another_kind_is_not_loaded(tmp_path):
    cut, large, other = (tmp_path / f"{name}.png" for name in ("cut", "large", "other"))
    Image.effect_noise((200, 200), 50).save(cut)
    cut.write_bytes(cut.read_bytes()[:2000])
    Image.new("1", (5001, 5000)).save(large)
    Image.new("L", (30, 20)).save(other, "GIF")
    assert [load_picture(path) for path in (cut, large, other)] == [None, None, None]
