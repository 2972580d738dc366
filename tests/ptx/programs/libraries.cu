#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>

namespace cg = cooperative_groups;

extern "C" __global__ void groups(int *data) {
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    data[threadIdx.x] = cg::reduce(tile, data[threadIdx.x], cg::plus<int>());
    cg::this_grid().sync();
    if (data[0] & threadIdx.x) data[1] = cg::coalesced_threads().shfl(data[2], 0);
}

int main() {
    thrust::device_vector<int> values(1000, 1);
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    return thrust::reduce(values.begin(), values.end());
}
