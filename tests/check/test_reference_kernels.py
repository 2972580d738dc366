"""A tiled product and a reduction of someone else's, with one barrier taken out at a time."""

import re

from tests.check import suite

BARRIER = "__syncthreads();"
# Only thread 0 works in the last round, and only it reads the sum, so the last barrier is idle.
ALL_BUT_LAST = f"if (d > 1) {BARRIER}"
EDITS = {
    "matmul": [(BARRIER, BARRIER), ("", BARRIER), (BARRIER, "")],
    "reduce": [
        (BARRIER, BARRIER),
        (BARRIER, ALL_BUT_LAST),
        ("", BARRIER),
        (BARRIER, ""),
        *((BARRIER, f"if (d != {d}) {BARRIER}") for d in (128, 64, 32, 16, 8, 4, 2)),
    ],
}
LAUNCHES = {
    "matmul": "<<<dim3(2, 2), dim3(16, 16)>>>(in, in, out, 32)",
    "reduce": "<<<4, 256>>>(in, out)",
}
MAIN = """int main() {{
  float *in, *out, values[1024];
  for (int i = 0; i < 1024; ++i) values[i] = i;
  cudaMalloc(&in, sizeof values), cudaMalloc(&out, sizeof values);
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  {}
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 2;
}}"""


def test_each_necessary_barrier_is_missed(shared_data, compile_cuda, tmp_path):
    original = (shared_data / "gpgpu-sim" / "kernels.cu").read_text()
    kernels, launches, broken = [], [], set()
    for name, edits in EDITS.items():
        text = re.search(rf"__global__ void {name}\(.*?^}}\n", original, re.S | re.M)[0]
        before, between, after = text.split(BARRIER)
        for number, (first, second) in enumerate(edits):
            variant = f"{name}_{number}"
            kernels.append(before.replace(name, variant, 1) + first + between + second + after)
            launches.append(f"{variant}{LAUNCHES[name]};")
            if not {first, second} <= {BARRIER, ALL_BUT_LAST}:
                broken.add(variant)
    source = tmp_path / "edited.cu"
    source.write_text("".join(kernels) + MAIN.format("".join(launches)))

    verdicts = suite.judge(tmp_path / "t", compile_cuda(source))

    assert set(verdicts.findings) == broken
    lines = source.read_text().splitlines()
    for finding in set().union(*verdicts.findings.values()):
        assert finding.kind == "race"
        assert all(re.search(r"\bs[ab]?\[", lines[line - 1]) for line in finding.lines)
