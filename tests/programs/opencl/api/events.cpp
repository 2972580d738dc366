// Events, callbacks, and the order of commands: sections 5.9 to 5.13 and appendix A.2.
#include "scenario.h"

cl_event user_event() { return MAKE(clCreateUserEvent, context); }

cl_command_queue queue_with(cl_command_queue_properties properties) {
  return MAKE(clCreateCommandQueue, context, device, properties);
}

cl_uint type_of(cl_event event) {
  return info<cl_uint>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
}

bool is_held_back(cl_event event) {
  pause_briefly();
  return status_of(event) == CL_QUEUED || status_of(event) == CL_SUBMITTED;
}

bool completes(cl_event event) {
  return eventually([=] { return status_of(event) == CL_COMPLETE; });
}

SCENARIO(each_command_has_its_type) {
  cl_mem a = buffer_of(counting(4)), b = buffer_of(counting(4));
  cl_int word = 0;
  const size_t zero[3] = {}, one[] = {4, 1, 1};
  cl_event event;
#define GIVES(type, function, ...)                        \
  OK(function(queue, ##__VA_ARGS__, 0, nullptr, &event)); \
  OK(clWaitForEvents(1, &event));                         \
  EXPECT(type_of(event) == CL_COMMAND_##type && status_of(event) == CL_COMPLETE)
  GIVES(READ_BUFFER, clEnqueueReadBuffer, a, CL_FALSE, 0, 4, &word);
  GIVES(WRITE_BUFFER, clEnqueueWriteBuffer, a, CL_TRUE, 0, 4, &word);
  GIVES(COPY_BUFFER, clEnqueueCopyBuffer, a, b, 0, 0, 4);
  GIVES(FILL_BUFFER, clEnqueueFillBuffer, a, &word, 4, 0, 4);
  GIVES(READ_BUFFER_RECT, clEnqueueReadBufferRect, a, CL_TRUE, zero, zero, one, 0, 0, 0, 0, &word);
  GIVES(WRITE_BUFFER_RECT, clEnqueueWriteBufferRect, a, CL_TRUE, zero, zero, one, 0, 0, 0, 0,
        &word);
  GIVES(COPY_BUFFER_RECT, clEnqueueCopyBufferRect, a, b, zero, zero, one, 0, 0, 0, 0);
  GIVES(MIGRATE_MEM_OBJECTS, clEnqueueMigrateMemObjects, 1, &a, 0);
  GIVES(NDRANGE_KERNEL, clEnqueueNDRangeKernel, affine(a, 1, 0), 1, nullptr, one, nullptr);
  GIVES(MARKER, clEnqueueMarkerWithWaitList);
  GIVES(BARRIER, clEnqueueBarrierWithWaitList);
  void* pointer =
      MAKE(clEnqueueMapBuffer, queue, a, CL_TRUE, CL_MAP_READ, 0, 4, 0, nullptr, &event);
  EXPECT(type_of(event) == CL_COMMAND_MAP_BUFFER && status_of(event) == CL_COMPLETE);
  GIVES(UNMAP_MEM_OBJECT, clEnqueueUnmapMemObject, a, pointer);
  EXPECT(info<cl_command_queue>(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE) == queue);
  EXPECT(info<cl_context>(clGetEventInfo, event, CL_EVENT_CONTEXT) == context);
}

SCENARIO(a_user_event_holds_commands_back) {
  cl_event gate = user_event(), read;
  EXPECT(type_of(gate) == CL_COMMAND_USER && status_of(gate) == CL_SUBMITTED);
  EXPECT(info<cl_command_queue>(clGetEventInfo, gate, CL_EVENT_COMMAND_QUEUE) == nullptr);
  cl_mem buffer = buffer_of({0}), other = buffer_of({4});
  cl_int given = 1, taken = 0;
  OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4, &given, 1, &gate, nullptr));
  cl_event doubled = launch(affine(buffer, 2, 0), 1);
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &taken, 0, nullptr, &read));
  OK(clFlush(queue));
  EXPECT(is_held_back(doubled) && taken == 0);
  EXPECT(contents(other, queue_with(0)) == Ints{4});
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT(completes(read) && taken == 2);  // polling alone must bring the data
}

SCENARIO(a_write_takes_what_an_earlier_read_gave) {
  cl_mem from = buffer_of(counting(8)), to = buffer_of(Ints(8));
  cl_event gate = user_event();
  Ints between(8);
  OK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, 32, between.data(), 1, &gate, nullptr));
  OK(clEnqueueWriteBuffer(queue, to, CL_FALSE, 0, 32, between.data(), PLAIN));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT(contents(to) == counting(8));
}

SCENARIO(another_thread_ends_a_blocking_call) {
  cl_event gate = user_event();
  cl_mem buffer = buffer_of({3});
  std::thread opener([=] { pause_briefly(), OK(clSetUserEventStatus(gate, CL_COMPLETE)); });
  cl_int taken = 0;
  OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &taken, 1, &gate, nullptr));
  EXPECT(taken == 3);
  opener.join();
}

void CL_CALLBACK note_status(cl_event, cl_int status, void* seen) {
  *static_cast<std::atomic<cl_int>*>(seen) = status;
}

SCENARIO(a_failed_user_event_ends_what_waits_for_it) {
  static std::atomic<cl_int> told{1};
  cl_mem buffer = buffer_of({1});
  cl_command_queue doomed = queue_with(0);
  cl_event gate = user_event(), first = launch(affine(buffer, 0, 0), 1, 1, {gate}, doomed);
  cl_event second = launch(affine(buffer, 0, 0), 1, 1, {first}, doomed);
  OK(clSetEventCallback(second, CL_COMPLETE, note_status, &told));
  OK(clSetUserEventStatus(gate, -1234));
  RETURNS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &second));
  EXPECT(status_of(gate) == -1234 && status_of(first) < 0 && status_of(second) < 0);
  EXPECT(eventually([] { return told < 0; }));
  EXPECT(contents(buffer) == Ints{1});
}

SCENARIO(a_blocking_call_reports_a_failed_event) {
  cl_mem buffer = buffer_of({1});
  cl_event gate = user_event();
  cl_int taken = 0;
  OK(clSetUserEventStatus(gate, -1));
  RETURNS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
          clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &taken, 1, &gate, nullptr));
  EXPECT(taken == 0);
}

SCENARIO(invalid_events) {
  cl_event gate = user_event(), marker, stranger = cl_event(queue);
  RETURNS(CL_INVALID_VALUE, clSetUserEventStatus(gate, CL_RUNNING));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  RETURNS(CL_INVALID_OPERATION, clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clEnqueueMarker(queue, &marker));
  RETURNS(CL_INVALID_EVENT, clSetUserEventStatus(marker, CL_COMPLETE));
  RETURNS(CL_INVALID_VALUE, clEnqueueMarker(queue, nullptr));
  RETURNS(CL_INVALID_VALUE, clWaitForEvents(0, &gate));
  RETURNS(CL_INVALID_EVENT, clWaitForEvents(1, &stranger));
  RETURNS(CL_INVALID_VALUE, clGetEventInfo(gate, 0, PLAIN));
  RETURNS(CL_INVALID_VALUE, clSetEventCallback(gate, CL_COMPLETE, nullptr, nullptr));
  RETURNS(CL_INVALID_VALUE, clSetEventCallback(gate, CL_QUEUED, note_status, nullptr));
  RETURNS(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 1, nullptr, nullptr));
  RETURNS(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 0, &gate, nullptr));
  RETURNS(CL_INVALID_EVENT_WAIT_LIST, clEnqueueBarrierWithWaitList(queue, 1, &stranger, nullptr));
  context = MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  cl_event mixed[] = {gate, user_event()};
  OK(clSetUserEventStatus(mixed[1], CL_COMPLETE));
  RETURNS(CL_INVALID_CONTEXT, clWaitForEvents(2, mixed));
  RETURNS(CL_INVALID_CONTEXT, clEnqueueMarkerWithWaitList(queue, 1, &mixed[1], nullptr));
}

SCENARIO(callbacks_come_for_each_status) {
  static std::atomic<cl_int> submitted{-1}, running{-1}, complete{-1}, late{-1}, opened{-1};
  cl_event gate = user_event(), done = launch(affine(buffer_of({1}), 1, 0), 1, 1, {gate});
  OK(clSetEventCallback(done, CL_SUBMITTED, note_status, &submitted));
  OK(clSetEventCallback(done, CL_RUNNING, note_status, &running));
  OK(clSetEventCallback(done, CL_COMPLETE, note_status, &complete));
  OK(clSetEventCallback(gate, CL_COMPLETE, note_status, &opened));
  OK(clReleaseEvent(done));
  OK(clFlush(queue));
  pause_briefly();
  EXPECT(running == -1 && complete == -1 && opened == -1);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT(eventually([] { return complete == CL_COMPLETE && opened == CL_COMPLETE; }));
  EXPECT(eventually([] { return submitted == CL_SUBMITTED && running == CL_RUNNING; }));
  OK(clSetEventCallback(gate, CL_COMPLETE, note_status, &late));
  EXPECT(eventually([] { return late == CL_COMPLETE; }));
}

// Each read's callback looks at the data, and asks for another launch and read until it sees 5.
struct Chain {
  cl_mem buffer;
  cl_kernel increment;
  cl_event finished;
  cl_int value = 0, links = 0;

  void extend() {
    cl_event read;
    launch(increment, 1);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &value, 0, nullptr, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, on_read, this));
    OK(clFlush(queue));
  }

  static void CL_CALLBACK on_read(cl_event read, cl_int, void* data) {
    auto& chain = *static_cast<Chain*>(data);
    EXPECT(type_of(read) == CL_COMMAND_READ_BUFFER && chain.value == ++chain.links);
    OK(clReleaseEvent(read));
    chain.links < 5 ? chain.extend() : OK(clSetUserEventStatus(chain.finished, CL_COMPLETE));
  }
};

SCENARIO(callbacks_may_call_the_api) {
  cl_mem buffer = buffer_of({0});
  Chain chain{buffer, affine(buffer, 1, 1), user_event()};
  chain.extend();
  OK(clWaitForEvents(1, &chain.finished));
  EXPECT(chain.value == 5);
}

SCENARIO(profiling) {
  cl_command_queue timed = queue_with(CL_QUEUE_PROFILING_ENABLE);
  cl_mem buffer = buffer_of(counting(4096));
  cl_kernel kernel = affine(buffer, 1, 1);
  cl_event gate = user_event(), first = launch(kernel, 4096, 0, {gate}, timed), second;
  Ints host(4096);
  OK(clEnqueueReadBuffer(timed, buffer, CL_FALSE, 0, 16384, host.data(), 0, nullptr, &second));
  cl_ulong time;
  auto ask = [&](cl_event event) {
    return clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &time, nullptr);
  };
  RETURNS(CL_PROFILING_INFO_NOT_AVAILABLE, ask(first));
  pause_briefly();
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(timed));
  auto moments = [](cl_event event) {
    std::vector<cl_ulong> times;
    for (cl_uint at = CL_PROFILING_COMMAND_QUEUED; at <= CL_PROFILING_COMMAND_END; ++at)
      times.push_back(info<cl_ulong>(clGetEventProfilingInfo, event, at));
    EXPECT(times[0] > 0 && std::is_sorted(times.begin(), times.end()) && times[2] < times[3]);
    return times;
  };
  auto ran = moments(first), read = moments(second);
  EXPECT(ran[2] - ran[0] >= 25'000'000 && ran[3] <= read[2]);
  RETURNS(CL_PROFILING_INFO_NOT_AVAILABLE, ask(gate));
  RETURNS(CL_INVALID_VALUE, clGetEventProfilingInfo(first, 0, 8, &time, nullptr));
  cl_event untimed = launch(kernel, 1);
  OK(clFinish(queue));
  RETURNS(CL_PROFILING_INFO_NOT_AVAILABLE, ask(untimed));
}

SCENARIO(events_order_two_queues) {
  cl_command_queue other = queue_with(0);
  cl_mem buffer = buffer_of({1});
  cl_event gate = user_event(), added = launch(affine(buffer, 1, 2), 1, 1, {gate});
  cl_event scaled = launch(affine(buffer, 10, 0), 1, 1, {added}, other);
  OK(clFlush(queue));
  OK(clFlush(other));
  EXPECT(is_held_back(scaled));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT(contents(buffer, other) == Ints{30});
}

SCENARIO(out_of_order_commands_wait_only_for_their_events) {
  queue = queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_mem buffer = buffer_of({1});
  cl_event gate = user_event(), held = launch(affine(buffer, 10, 0), 1, 1, {gate}), all, some;
  cl_event free = launch(affine(buffer, 1, 2), 1);
  OK(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &all));
  OK(clEnqueueMarkerWithWaitList(queue, 1, &free, &some));
  cl_event later = launch(affine(buffer, 1, 1), 1, 1, {free});  // a marker holds nothing back
  OK(clFlush(queue));
  EXPECT(completes(some) && completes(later) && is_held_back(all));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(queue));
  EXPECT(status_of(held) == CL_COMPLETE && status_of(all) == CL_COMPLETE);
  EXPECT(contents(buffer) == Ints{40});
}

SCENARIO(barriers_hold_back_what_follows) {
  queue = queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  for (int form = 0; form < 3; ++form) {
    cl_mem buffer = buffer_of({1});
    cl_event gate = user_event(), held = launch(affine(buffer, 10, 0), 1, 1, {gate});
    OK(form == 0   ? clEnqueueBarrierWithWaitList(queue, PLAIN)
       : form == 1 ? clEnqueueBarrierWithWaitList(queue, 1, &held, nullptr)
                   : clEnqueueBarrier(queue));
    cl_event after = launch(affine(buffer, 1, 2), 1);
    OK(clFlush(queue));
    EXPECT(is_held_back(after));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
    EXPECT(contents(buffer) == Ints{12});
  }
}

SCENARIO(the_wait_of_version_1_1) {
  queue = queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event gate = user_event();
  OK(clEnqueueWaitForEvents(queue, 1, &gate));
  RETURNS(CL_INVALID_VALUE, clEnqueueWaitForEvents(queue, 0, nullptr));
  cl_event after = launch(affine(buffer_of({1}), 1, 2), 1);
  EXPECT(is_held_back(after));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clWaitForEvents(1, &after));
}

SCENARIO(threads_share_a_context_and_a_queue) {
  std::vector<std::thread> threads;
  for (int number = 0; number < 4; ++number)
    threads.emplace_back([number] {
      cl_command_queue own = number % 2 ? queue : queue_with(0);
      cl_mem buffer = buffer_of(counting(64));
      cl_kernel kernel = affine(buffer, 1, number);
      for (int turn = 1; turn <= 20; ++turn) {
        OK(clReleaseEvent(launch(kernel, 64, 0, {}, own)));
        EXPECT(contents(buffer, own) == counting(64, turn * number));
      }
    });
  for (auto& thread : threads) thread.join();
}

// This is the last, so that the program ends while the commands wait.
SCENARIO(exit_with_work_pending) {
  static cl_int taken;
  cl_mem buffer = buffer_of({1});
  launch(affine(buffer, 1, 1), 1, 1, {user_event()});
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &taken, PLAIN));
  OK(clFlush(queue));
}
