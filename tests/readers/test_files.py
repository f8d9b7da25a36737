import os
import threading

import pytest

from glocal_jax.readers.files import read_documents


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs named pipes")
def test_a_named_pipe_is_opened_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("Osmosis.",)).start()
    assert [d.text for d in read_documents([str(pipe)])] == ["Osmosis."]
