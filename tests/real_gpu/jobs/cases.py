"""Jobs on a real GPU, for test_real_jobs.py: `cases.py NAME` runs one, which asserts for itself."""

import contextlib
import ctypes
import hashlib
import os
import sys
import threading
import time
import warnings
from collections import Counter

import gpuvet
from gpuvet import _checks

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
MIB = 1 << 20
results = []


def record_results():
    run = _checks.run
    _checks.run = lambda *arguments: results.append(run(*arguments)) or results[-1]


def expect(**counts):
    """Asserts the states of the checks since the last call."""
    assert Counter(result.state for result in results) == counts, set(map(str, results))
    results.clear()


@contextlib.contextmanager
def one_warning(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    messages = [str(each.message) for each in caught if each.category is gpuvet.CheckWarning]
    assert len(messages) == 1 and text in messages[0], messages


class Training:
    def __init__(self, **options):
        import torch
        self.torch = torch
        torch.use_deterministic_algorithms(True)
        torch.manual_seed(1)
        nn = torch.nn
        self.model = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Dropout(0.1),
                                   nn.Linear(2048, 512), nn.LayerNorm(512)).cuda()
        self.forward = self.model
        self.optimizer = torch.optim.AdamW(self.model.parameters(), **options)

    def step(self, batch=None):
        if batch is None:
            batch = self.torch.randn(1024, 512, device="cuda")
        self.optimizer.zero_grad()
        (self.forward(batch) - batch.roll(1, 1)).square().mean().backward()
        self.optimizer.step()

    def run(self, steps):
        for _ in range(steps):
            self.step()
        return self.weights()

    def weights(self):
        return hashlib.sha256(b"".join(parameter.detach().cpu().numpy().tobytes()
                                       for parameter in self.model.parameters())).hexdigest()


def same_weights(train, every, checks):
    """`train()` must give the same weights under watch(), with that many checks that pass."""
    alone = train()
    gpuvet.watch(every=every)
    assert train() == alone
    expect(**{"pass": checks})


def weights(steps):
    same_weights(lambda: Training().run(int(steps)), 1, int(steps))


def assert_bit_is_located():
    try:
        gpuvet.check(plant=True)
    except gpuvet.WrongResult as wrong:
        evidence = wrong.evidence
        assert wrong.planted and wrong.planted_unit is not None, vars(wrong)
        assert (evidence["unit"], evidence["lane"]) == (wrong.planted_unit, wrong.planted_lane), \
            vars(wrong)
        return evidence
    raise AssertionError(f"the bit was missed: {results[-1]}")


def planted_bits(count):
    training, found = Training(), []
    for _ in range(int(count)):
        training.step()
        found.append(assert_bit_is_located())
    print(Counter(evidence["probe"] for evidence in found),
          sum("digest" in evidence["case"] for evidence in found), "named only a digest")
    gpuvet.check()
    expect(**{"pass": 1})


def expandable_segments():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    same_weights(lambda: Training().run(12), 3, 4)
    assert all(each["is_expandable"] for each in sys.modules["torch"].cuda.memory_snapshot())


def captured_graphs():
    import torch

    def train(checking):
        training = Training(capturable=True)
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            training.run(3)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            training.step()
            if checking:
                with one_warning("captured"):
                    gpuvet.check()
        # A capture resets the generator's state on its own stream, for which no replay waits.
        torch.cuda.synchronize()
        if checking:
            expect(**{"pass": 3, "skipped": 1})
        for _ in range(12):
            graph.replay()
            if checking:
                gpuvet.step(every=4)
        return training.weights()

    alone = train(False)
    gpuvet.watch(every=1)
    assert train(True) == alone
    expect(**{"pass": 3})


def capture_on_another_thread():
    import torch
    ones, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    gpuvet.check()
    with torch.cuda.graph(graph):
        ones += 1
        thread = threading.Thread(target=gpuvet.check)
        thread.start()
        thread.join()
    graph.replay()
    assert ones.sum().item() == 16
    assert len(results) == 2 and results[0].state == "pass", results
    print(results[1])


def compiled():
    import torch
    from torch._dynamo.utils import counters

    def train():
        torch._dynamo.reset()
        counters.clear()
        training = Training()
        training.forward = torch.compile(training.model, fullgraph=True)
        training.optimizer.step = torch.compile(training.optimizer.step)
        return training.run(20), counters["stats"]["unique_graphs"]

    same_weights(train, 5, 4)


def two_optimizers():
    import torch

    def train():
        training = Training()
        second = torch.optim.SGD(training.model[0].parameters(), lr=0.01)
        for _ in range(12):
            training.step()
            second.step()
        return training.weights()

    same_weights(train, 4, 3)


def forking_loaders():
    import torch

    def train():
        training = Training()
        loader = torch.utils.data.DataLoader(torch.randn(512, 512), batch_size=128, num_workers=2,
                                             pin_memory=True, multiprocessing_context="fork")
        for _ in range(3):  # each epoch forks, some while references are being made
            for batch in loader:
                training.step(batch.cuda(non_blocking=True))
        return training.weights()

    same_weights(train, 2, 6)


def flushed_subnormals():
    import torch
    assert torch.set_flush_denormal(True)
    same_weights(lambda: Training().run(6), 1, 6)
    assert sys.float_info.min / len(sys.argv) / 2 == 0


def fill_memory(torch, but):
    torch.cuda.empty_cache()
    return torch.empty(torch.cuda.mem_get_info()[0] - but, dtype=torch.uint8, device="cuda")


def no_memory():
    import torch
    alone = Training().run(4)
    training = Training()
    training.run(2)
    gpuvet.check()
    held = [fill_memory(torch, 32 * MIB)]
    gpuvet.check()
    expect(**{"pass": 2})
    held.append(fill_memory(torch, 4 * MIB))
    with contextlib.suppress(torch.OutOfMemoryError):
        while True:
            held.append(torch.empty(2 * MIB, dtype=torch.uint8, device="cuda"))
    retries = torch.cuda.memory_stats()["num_alloc_retries"]
    with one_warning("memory"):
        gpuvet.check()
        gpuvet.check()
    expect(skipped=2)
    assert torch.cuda.memory_stats()["num_alloc_retries"] == retries
    held.clear()
    gpuvet.check()
    expect(**{"pass": 1})
    assert training.run(2) == alone


def memory_limit():
    """At the job's own limit, asking the allocator for more would make it empty its cache."""
    import torch
    held = torch.empty(256 * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.set_per_process_memory_fraction((len(held) + 8 * MIB) / torch.cuda.mem_get_info()[1])
    with one_warning("memory"):
        gpuvet.check()
    expect(skipped=1)
    assert torch.cuda.memory_stats()["num_alloc_retries"] == 0
    torch.cuda.set_per_process_memory_fraction(1.0)
    gpuvet.check()
    expect(**{"pass": 1})


def under_torchrun():
    import torch.distributed as distributed
    distributed.init_process_group("nccl")
    training = Training()
    training.forward = training.torch.nn.parallel.DistributedDataParallel(training.model)
    print("weights", training.run(12), dict(Counter(result.state for result in results)))
    distributed.destroy_process_group()


def with_jax():
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ".05"
    import jax
    update = jax.jit(lambda x: jax.numpy.tanh(x @ x.T / 32))

    def train(after_step):
        x = jax.random.normal(jax.random.key(1), (1024, 1024))
        for _ in range(12):
            x = update(x).block_until_ready()
            after_step()
        return bytes(jax.device_get(x))

    gpuvet.watch(every=4, device=jax.local_devices())
    assert train(lambda: None) == train(gpuvet.step)
    expect(**{"pass": 3})
    assert "torch" not in sys.modules and "cupy" not in sys.modules


def with_cupy():
    import cupy

    def train(after_step):
        with cupy.cuda.Stream(non_blocking=True):
            x = cupy.linspace(-1, 1, 1 << 20).reshape(1024, 1024)
            for _ in range(12):
                x = cupy.tanh(x @ x.T / 32)
                after_step()
            return bytes(x.get())

    assert train(lambda: None) == train(lambda: gpuvet.step(every=4))
    gpuvet.check(cupy.cuda.Device(0))
    expect(**{"pass": 4})
    pool = cupy.get_default_memory_pool()
    assert pool.used_bytes() == 0 and pool.total_bytes() >= 68 * MIB
    assert "torch" not in sys.modules


def cupy_memory():
    """Asking for a block that neither the pool nor the driver has would empty the pool."""
    import cupy
    pool = cupy.get_default_memory_pool()
    gpuvet.check()
    pool.free_all_blocks()
    small, large = [pool.malloc(4 * MIB) for _ in range(40)], [pool.malloc(40 * MIB)]
    held = cupy.cuda.Memory(cupy.cuda.runtime.memGetInfo()[0] - 8 * MIB)
    small.clear()
    with one_warning("memory"):
        gpuvet.check()
    expect(**{"pass": 1, "skipped": 1})
    large.clear()
    gpuvet.check()
    expect(**{"pass": 1})
    del held
    pool.set_limit(pool.total_bytes())
    gpuvet.check()
    expect(skipped=1)
    assert (pool.used_bytes(), pool.total_bytes()) == (0, 200 * MIB)


def no_framework():
    gpuvet.check()
    assert_bit_is_located()
    expect(**{"pass": 1})
    context = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
    assert not context.value, "the thread had no context before"


HOLD = r"""
extern "C" __global__ void hold(volatile int *flags) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    if (threadIdx.x == 0) { // polls by every thread would saturate the link to the host
        flags[1 + blockIdx.x] = 1;
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        while (!flags[0] && now - start < 5000000000);
        flags[1 + blockIdx.x] = flags[0] ? 2 : 3;
    }
    __syncthreads();
}"""


@contextlib.contextmanager
def collective(torch, stream, units=16, may_give_up=False):
    """Holds `units` SMs until the block ends, or gives up after 5 s."""
    import cupy
    kernel, flags = cupy.RawKernel(HOLD, "hold"), torch.zeros(1 + units, dtype=torch.int32)
    flags = flags.pin_memory()
    kernel.max_dynamic_shared_size_bytes = shared = 64 << 10
    torch.cuda.synchronize()
    with cupy.cuda.ExternalStream(stream.cuda_stream):
        kernel((units,), (512,), (cupy.uint64(flags.data_ptr()),), shared_mem=shared)
    while not flags[1:].all():
        time.sleep(0.001)
    try:
        yield
    finally:
        flags[0] = 1
        torch.cuda.synchronize()
    assert may_give_up or set(flags[1:].tolist()) == {2}, "the check waited for the collective"


def beside_collective():
    import torch

    def train(check):
        training, side = Training(), torch.cuda.Stream()
        for _ in range(4):
            training.step()
            with collective(torch, side):
                check()
        return training.weights()

    alone = train(lambda: None)
    gpuvet.check()
    expect(**{"pass": 1})
    assert train(gpuvet.check) == alone
    print(*results, sep="\n")
    assert all(0 < result.units_covered < torch.cuda.get_device_properties().multi_processor_count
               for result in results)
    expect(partial=4)
    assert train(assert_bit_is_located) == alone
    gpuvet.check()
    expect(**{"pass": 1})


def first_beside_collective(opened):
    """Only opening the GPU may wait for a collective. A first step opens it, and checks nothing."""
    import torch
    alone, training = Training().run(4), Training()
    training.run(2)
    if opened == "opened":
        gpuvet.step()
    with collective(torch, torch.cuda.Stream(), may_give_up=opened != "opened"):
        began = time.monotonic()
        first = gpuvet.check()
        print(f"{opened}: {time.monotonic() - began:.2f} s, {first}")
    assert first.state == "partial" or (first.state, opened) == ("pass", "unopened")
    assert gpuvet.check().state == "pass" and training.run(2) == alone


def timeouts():
    import torch
    torch.zeros(1, device="cuda")
    gpuvet.check()
    with one_warning("the job's own work"), collective(torch, torch.cuda.current_stream()):
        gpuvet.check(timeout=0.2)
    assert torch.cuda.memory_allocated() == 0
    units = torch.cuda.get_device_properties().multi_processor_count
    with collective(torch, torch.cuda.Stream(), 3 * units):  # no SM has room for a large block
        with one_warning("running a kernel"):
            gpuvet.check(timeout=0.5)
        assert torch.cuda.memory_allocated() >= 64 * MIB, "the buffer must be kept"
        with one_warning("have not ended"):
            gpuvet.check()
    gpuvet.check()
    assert torch.cuda.memory_allocated() == 0
    expect(**{"pass": 2, "skipped": 3})


def until_told():
    training = Training()
    gpuvet.watch(every=2)
    training.run(6)
    expect(**{"pass": 3})
    print("trained", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    record_results()
    globals()[sys.argv[1]](*sys.argv[2:])
