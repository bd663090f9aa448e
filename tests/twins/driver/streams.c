// Streams, events, and the capture of their work into graphs. A graph is its work in the order of submission.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "driver.h"

enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };

// Something that a stream does, with its data behind it.
struct work {
  struct work *next;
  void (*run)(const void *data);
  _Alignas(max_align_t) char data[];
};
// Outlives its graph's handle for as long as a replay needs it.
struct recording {
  struct work *first, **end;
  int holders;
};
struct graph {
  struct object object;
  struct recording *recording;
  CUstream origin;  // while capturing
  pthread_t thread;
  unsigned mode;
  bool invalidated;
};
struct replay {
  struct object object;
  struct recording *recording;
};
struct stream {
  struct object object;
  bool blocking;
  CUgraph capture;
  unsigned captured, joined;  // how much work it has added, and how much of that another stream waits for
};
struct event {
  struct object object;
  bool timed, recorded;
  double milliseconds;
  CUstream captured_in;  // if last recorded during a capture
  CUgraph capture;       // until that capture ends
  unsigned captured;
};

static _Thread_local unsigned thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// ---- What capture allows

static CUresult invalidate(CUgraph graph, CUresult error) {
  graph->invalidated = true;
  return error;
}

static bool is_default(CUstream stream) { return (uintptr_t)stream <= PER_THREAD_STREAM; }

// The capture that work in the legacy stream would have to wait for.
static CUgraph blocking_capture(void) {
  EACH(struct stream, stream, STREAM) {
    if (stream->capture && stream->blocking) return stream->capture;
  }
  return NULL;
}

static CUresult capture_of(CUstream stream, CUgraph *graph) {
  *graph = NULL;
  if ((uintptr_t)stream <= LEGACY_STREAM && blocking_capture())
    return invalidate(blocking_capture(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (is_default(stream)) return CUDA_SUCCESS;
  TRY(check_handle(STREAM, stream));
  *graph = stream->capture;
  return *graph && (*graph)->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult recording_of(CUstream stream, struct recording **recording) {
  CUgraph graph = NULL;
  TRY(capture_of(stream, &graph));
  *recording = graph ? graph->recording : NULL;
  return CUDA_SUCCESS;
}

static CUresult forbid_capturing(CUstream stream) {
  CUgraph graph = NULL;
  TRY(capture_of(stream, &graph));
  return graph ? invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

CUresult forbid_during_capture(void) {
  CUresult result = CUDA_SUCCESS;
  EACH(struct graph, graph, GRAPH) {
    if (!graph->origin || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (pthread_equal(graph->thread, pthread_self())
            ? graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
      result = invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return result;
}

CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode) {
  REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  const unsigned previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

// ---- Streams

CUresult submit(CUstream stream, void (*run)(const void *data), const void *data, size_t bytes) {
  CUgraph graph = NULL;
  TRY(capture_of(stream, &graph));
  if (!graph) {
    run(data);
    return CUDA_SUCCESS;
  }
  struct work *work = allocate(sizeof *work + bytes);
  work->run = run;
  memcpy(work->data, data, bytes);
  *graph->recording->end = work;
  graph->recording->end = &work->next;
  stream->captured++;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  ENTER(NEED_CONTEXT);
  REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING);
  *stream = create(STREAM, sizeof **stream, NULL);
  (*stream)->blocking = !flags;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(NEED_CONTEXT);
  TRY(forbid_capturing(stream));
  return forbid_during_capture();
}
CUresult cuStreamQuery(CUstream stream) { return cuStreamSynchronize(stream); }

CUresult cuCtxSynchronize(void) {
  ENTER(NEED_CONTEXT);
  CUresult result = CUDA_SUCCESS;
  EACH(struct graph, graph, GRAPH) {
    if (graph->origin) result = invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return result;
}

// ---- Events

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTER(NEED_CONTEXT);
  REQUIRE(event);
  *event = create(EVENT, sizeof **event, NULL);
  (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
  ENTER(NEED_CONTEXT);
  return destroy(EVENT, event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(NEED_CONTEXT);
  TRY(check_handle(EVENT, event));
  TRY(capture_of(stream, &event->capture));
  event->recorded = !event->capture;
  event->captured_in = event->capture ? stream : NULL;
  if (event->capture) event->captured = stream->captured;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->milliseconds = 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
  return CUDA_SUCCESS;
}

// Waiting for a captured event draws the stream into that capture.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER(NEED_CONTEXT);
  REQUIRE(!flags);
  TRY(check_handle(EVENT, event));
  CUgraph graph = NULL;
  TRY(capture_of(stream, &graph));
  if (!event->capture)
    return graph && event->recorded ? invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
  if (is_default(stream)) return invalidate(event->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (graph && graph != event->capture) return invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  stream->capture = event->capture;
  CUstream source = event->captured_in;
  if (source != stream && source->joined < event->captured) {
    source->joined = event->captured;
    stream->captured += source != event->capture->origin;  // this stream must now be joined in its turn
  }
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(NEED_CONTEXT);
  TRY(check_handle(EVENT, event));
  return event->capture ? invalidate(event->capture, CUDA_ERROR_CAPTURED_EVENT) : forbid_during_capture();
}
CUresult cuEventQuery(CUevent event) { return cuEventSynchronize(event); }

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  ENTER(NEED_CONTEXT);
  REQUIRE(milliseconds);
  TRY(check_handle(EVENT, start));
  TRY(check_handle(EVENT, end));
  if (!start->timed || !start->recorded || !end->timed || !end->recorded) return CUDA_ERROR_INVALID_HANDLE;
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return CUDA_SUCCESS;
}
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

// ---- Graphs

static void let_go(struct recording *recording) {
  if (--recording->holders) return;
  for (struct work *work = recording->first, *next = NULL; work; work = next) {
    next = work->next;
    free(work);
  }
  free_memory_of(recording);
  free(recording);
}
static void finish_graph(void *graph) { let_go(((CUgraph)graph)->recording); }
static void finish_replay(void *replay) { let_go(((CUgraphExec)replay)->recording); }

CUresult cuStreamBeginCapture_v2(CUstream stream, unsigned mode) {
  ENTER(NEED_CONTEXT);
  REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  if (is_default(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  TRY(check_handle(STREAM, stream));
  if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  struct recording *recording = allocate(sizeof *recording);
  *recording = (struct recording){.end = &recording->first, .holders = 1};
  CUgraph graph = stream->capture = create(GRAPH, sizeof *graph, finish_graph);
  *graph = (struct graph){graph->object, recording, stream, pthread_self(), mode, false};
  return CUDA_SUCCESS;
}

// Whether every stream that took part has been joined again.
static bool stop_capture(CUgraph graph) {
  bool joined = true;
  EACH(struct stream, stream, STREAM) {
    if (stream->capture != graph) continue;
    joined &= stream == graph->origin || stream->joined == stream->captured;
    *stream = (struct stream){.object = stream->object, .blocking = stream->blocking};
  }
  EACH(struct event, event, EVENT) {
    if (event->capture == graph) event->capture = NULL;
  }
  graph->origin = NULL;
  return joined;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  ENTER(NEED_CONTEXT);
  REQUIRE(graph);
  *graph = NULL;
  if (!is_default(stream)) TRY(check_handle(STREAM, stream));
  if (is_default(stream) || !stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  CUgraph captured = stream->capture;
  if (captured->origin != stream) return invalidate(captured, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  if (captured->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(captured->thread, pthread_self()))
    return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  const bool joined = stop_capture(captured), invalidated = captured->invalidated;
  if (joined && !invalidated) {
    *graph = captured;
    return CUDA_SUCCESS;
  }
  destroy(GRAPH, captured);
  return invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  ENTER(NEED_CONTEXT);
  TRY(check_handle(STREAM, stream));
  return stream->capture ? CUDA_ERROR_NOT_SUPPORTED : destroy(STREAM, stream);
}

CUresult cuStreamIsCapturing(CUstream stream, unsigned *status) {
  ENTER(NEED_CONTEXT);
  REQUIRE(status);
  if ((uintptr_t)stream <= LEGACY_STREAM && blocking_capture()) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (is_default(stream)) return CUDA_SUCCESS;
  TRY(check_handle(STREAM, stream));
  if (stream->capture)
    *status = stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *replay, CUgraph graph, unsigned long long flags) {
  ENTER(NEED_CONTEXT);
  (void)flags;
  REQUIRE(replay && !check_handle(GRAPH, graph));
  *replay = create(REPLAY, sizeof **replay, finish_replay);
  (*replay)->recording = graph->recording;
  graph->recording->holders++;
  return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec replay, CUstream stream) {
  ENTER(NEED_CONTEXT);
  REQUIRE(!check_handle(REPLAY, replay));
  return forbid_capturing(stream);
}

CUresult cuGraphLaunch(CUgraphExec replay, CUstream stream) {
  ENTER(NEED_CONTEXT);
  REQUIRE(!check_handle(REPLAY, replay));
  TRY(forbid_capturing(stream));
  for (const struct work *work = replay->recording->first; work && !sticky_error; work = work->next)
    work->run(work->data);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec replay) {
  ENTER(NEED_CONTEXT);
  REQUIRE(!destroy(REPLAY, replay));
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER(NEED_CONTEXT);
  REQUIRE(!destroy(GRAPH, graph));
  return CUDA_SUCCESS;
}
