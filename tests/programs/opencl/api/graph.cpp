// Orders that the trace must record. Each kernel is launched once, so that its name identifies it.
#include "scenario.h"

cl_kernel named(const char* name) {
  const char* source = "kernel void first() {} kernel void second() {} kernel void third() {}";
  return kernel_of(built(source), name);
}

SCENARIO(callbacks_lead_on) {
  static cl_kernel second;
  static cl_command_queue side;
  static cl_event gate;
  second = named("second");
  side = MAKE(clCreateCommandQueue, context, device, 0);
  gate = MAKE(clCreateUserEvent, context);
  cl_event last =
      launch(named("third"), 1, 1, {gate}, MAKE(clCreateCommandQueue, context, device, 0));
  auto lead_on = [](cl_event, cl_int, void*) {
    launch(second, 1, 1, {}, side);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
  };
  OK(clSetEventCallback(launch(named("first"), 1), CL_COMPLETE, lead_on, nullptr));
  OK(clFlush(queue));
  OK(clWaitForEvents(1, &last));
  OK(clFinish(side));
}

SCENARIO(many_gates_in_a_row) {
  for (int turn = 0; turn < 500; ++turn) {
    cl_event gate = MAKE(clCreateUserEvent, context);
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
  }
}

SCENARIO(many_gates_at_once) {
  queue = MAKE(clCreateCommandQueue, context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_kernel kernel = named("first");
  cl_event gate = MAKE(clCreateUserEvent, context);
  for (int turn = 0; turn < 100; ++turn) launch(kernel, 1, 1, {gate});
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(queue));
  OK(clEnqueueBarrierWithWaitList(queue, PLAIN));
  launch(named("second"), 1);
  OK(clFinish(queue));
}
