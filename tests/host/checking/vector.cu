#include <thrust/device_vector.h>

int main() {
  thrust::device_vector<int> freed(10);
  return (new thrust::device_vector<int>(50))->empty();
}
