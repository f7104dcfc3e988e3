"""What a check asks of PyTorch's allocator, here a stand-in, on a GPU with no memory free."""

import pytest

MIB = 1 << 20


@pytest.mark.parametrize("max_split_size, cached, asked", [
    (-1, [1024, 40], 68), (0, [1024], 68), (128 * MIB, [1024, 40], 40), (128 * MIB, [128], None)])
def test_only_a_cached_block_that_the_allocator_would_lend_is_asked_for(job, max_split_size, cached,
                                                                        asked):
    assert job(f"""
        from types import SimpleNamespace as Object
        from gpuvet._frameworks import MIB, Skip, Torch
        blocks = [{{"size": size * MIB, "state": "inactive"}} for size in {cached}]
        cuda = Object(current_stream=lambda _: Object(cuda_stream=0),
                      mem_get_info=lambda _: (0, 1 << 36),
                      memory_stats=lambda _: {{"max_split_size": {max_split_size}}},
                      memory_snapshot=lambda: [{{"device": 0, "stream": 0, "blocks": blocks}}],
                      caching_allocator_alloc=lambda *_: 4096)
        try:
            say(Torch(Object(cuda=cuda)).borrow(0).size // MIB)
        except Skip:
            say(None)
    """) == [asked]
