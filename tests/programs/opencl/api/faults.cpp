// Launches that fault. OpenCL leaves them undefined, so these hold for warplens alone.
#include "scenario.h"

template <class... Arguments>
void fails(const char* name, const Arguments&... arguments) {
  cl_event done = launch(kernel_of(built_from("faults.cl"), name, arguments...), 64, 64);
  RETURNS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &done));
  EXPECT(status_of(done) < 0);
  EXPECT(clFinish(queue) < 0);
}

SCENARIO(global_overrun) { fails("global_overrun", buffer_of(Ints(63))); }
SCENARIO(null_buffer) { fails("global_overrun", cl_mem(nullptr)); }
SCENARIO(constant_overrun) { fails("constant_overrun", buffer_of(Ints(64)), buffer_of(Ints(8))); }
SCENARIO(local_array_overrun) { fails("local_array_overrun", buffer_of(Ints(64))); }
SCENARIO(private_overrun) { fails("private_overrun", buffer_of(Ints(64, 4000))); }
SCENARIO(misaligned_vector) { fails("misaligned_vector", buffer_of(Ints(512))); }
SCENARIO(deadlock) { fails("deadlock", buffer_of(Ints(64))); }

SCENARIO(local_argument_overrun) {
  fails("local_argument_overrun", buffer_of(Ints(64)), Local{128}, Local{256});
}

SCENARIO(image_kernel) {
  cl_program program = built("kernel void blur(image2d_t in) {}");
  RETURNS(CL_INVALID_OPERATION, clEnqueueTask(queue, kernel_of(program, "blur"), PLAIN));
}
