// libdevice does not inline the heart of pow.
extern "C" __global__ void power(double *values) {
  double v = values[threadIdx.x];
  v = pow(v, v);
  values[threadIdx.x] = v;
}
