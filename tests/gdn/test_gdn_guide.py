"""The code of docs/gdn.md. Its commands are run by the tests of the build, check and programs."""

from manual import blocks


def test_the_example_gives_q_k_and_v_a_gradient(machine):
    [example] = blocks("gdn", "python")
    names = {}
    exec(example.replace('"cuda"', repr(machine.device)), names)
    assert names["state"].shape == (1, 2, 64, 64)
    assert names["qkv"].grad.isfinite().all()
    assert names["qkv"].grad.flatten(1).any(1).all()
