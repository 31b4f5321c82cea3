import pytest


@pytest.fixture
def tree(tmp_path):
    """Write {relative path: text} into a fresh folder, and give the folder."""

    def write(files):
        for name, text in files.items():
            file = tmp_path / "tree" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
        return tmp_path / "tree"

    return write
