"""What a check asks of PyTorch's and CuPy's allocators, here stand-ins, when memory is short."""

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


@pytest.mark.parametrize("free, room, cached, asked", [
    (1024, None, [], 68), (40, None, [], 16), (0, None, [1024], 68), (0, None, [40] * 4, 32),
    (0, None, [4] * 100, None), (1024, 20, [], 16), (1024, 4, [], None)])
def test_cupys_pool_is_never_made_to_empty_itself(job, free, room, cached, asked):
    """`room` is what its limit leaves. A real pool empties itself where this one asserts."""
    assert job(f"""
        import contextlib
        from types import SimpleNamespace as Object
        from gpuvet._frameworks import MIB, CuPy, Skip
        free, room, cached, hooks = {free}, {room}, {cached}, []

        class MemoryHook:
            def __enter__(self):
                hooks.append(self)

            def __exit__(self, *_):
                hooks.remove(self)

        def malloc(size):
            if size > max(cached, default=0) * MIB:
                assert room is None or size <= room * MIB
                for hook in hooks:
                    hook.alloc_preprocess(device_id=0, mem_size=size)
                assert size <= free * MIB
            return Object(ptr=4096)

        pool = Object(malloc=malloc, free_bytes=lambda: sum(cached) * MIB,
                      total_bytes=lambda: 2048 * MIB,
                      get_limit=lambda: (2048 + room) * MIB if room else 0)
        cuda = Object(Device=contextlib.nullcontext, MemoryHook=MemoryHook,
                      runtime=Object(memGetInfo=lambda: (free * MIB, 1 << 36)))
        try:
            say(CuPy(Object(cuda=cuda, get_default_memory_pool=lambda: pool)).borrow(0).size // MIB)
        except Skip:
            say(None)
    """) == [asked]
