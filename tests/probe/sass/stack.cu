extern "C" __global__ void k(int* x) {
  int table[100] = {x[0], x[1]};
  table[x[2]] += 1;
  x[threadIdx.x] = table[x[4]];
}
