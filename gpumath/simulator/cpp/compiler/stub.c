// In place of CUDA's runtime: hands each call to gpumath, and does as it is told in reply.
// host/process.py is the other end of the two pipes.
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef _WIN32
#include <fcntl.h>
#include <windows.h>
#else
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#endif

enum { RETURN, SEND, RECEIVE, PRINT };
enum { WORDS = 12, GUARD = 1 << 16, PAGE = 4096 };

volatile int gpumath_line;  // the program's own code sets it as it goes
static int to_python, from_python, most_seconds;
static atomic_flag is_calling = ATOMIC_FLAG_INIT;
static atomic_uint calls;

static void move(int is_sending, void *data, uint64_t size) {
  for (char *at = data; size;) {
    unsigned piece = size < 1 << 20 ? size : 1 << 20;
    long done = is_sending ? write(to_python, at, piece) : read(from_python, at, piece);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) _exit(1);  // gpumath has gone
    at += done, size -= done;
  }
}

static void say(const char *name, const uint64_t *words, int count) {
  struct { char name[56]; uint32_t line, count; uint64_t words[WORDS]; } message = {"", gpumath_line, count};
  strncpy(message.name, name, sizeof message.name);
  if (count) memcpy(message.words, words, count * sizeof *words);
  move(1, &message, sizeof message);
}

static void last_words(const char *name, uint64_t first, uint64_t second) {
  say(name, (uint64_t[]){first, second}, 2);
  fflush(stdout);
  _exit(1);
}

// A bad pointer must crash here, and not half way through its bytes.
static void probe(volatile char *data, uint64_t size, int will_write) {
  for (uint64_t at = 0; at < size + PAGE; at += PAGE) {
    volatile char *byte = data + (at < size ? at : size - 1), value = *byte;
    if (will_write) *byte = value;
  }
  say("ready", 0, 0);
}

#ifdef _WIN32
static int opened(const char *variable) {
  return _open_osfhandle(strtoull(getenv(variable), 0, 10), _O_BINARY);
}
static double busy_seconds(void) {
  FILETIME unused, user;
  GetProcessTimes(GetCurrentProcess(), &unused, &unused, &unused, &user);
  return (user.dwHighDateTime * 4294967296.0 + user.dwLowDateTime) / 1e7;
}
static int is_orphan(void) {
  Sleep(200);
  return !PeekNamedPipe((HANDLE)_get_osfhandle(from_python), 0, 0, 0, 0, 0);
}
static LONG WINAPI on_fault(EXCEPTION_POINTERS *fault) {
  DWORD code = fault->ExceptionRecord->ExceptionCode;
  int number = code == EXCEPTION_INT_DIVIDE_BY_ZERO ? SIGFPE : code == EXCEPTION_ACCESS_VIOLATION || code == EXCEPTION_STACK_OVERFLOW ? SIGSEGV : 0;
  if (number) last_words("crash", number, code == EXCEPTION_STACK_OVERFLOW ? -1 : fault->ExceptionRecord->ExceptionInformation[1]);
  return EXCEPTION_CONTINUE_SEARCH;
}
static void on_abort(int number) { last_words("crash", number, 0); }
#else
static int opened(const char *variable) { return atoi(getenv(variable)); }
static double busy_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }
static int is_orphan(void) {
  struct pollfd pipe = {from_python, POLLIN};
  usleep(200000);
  return poll(&pipe, 1, 0) > 0 && pipe.revents & POLLHUP;
}
static void on_fault(int number, siginfo_t *fault, void *unused) {
  last_words("crash", number, (uintptr_t)fault->si_addr);
}
#endif

// Ends a program that has outlived gpumath, or that computes for too long between two calls.
static void *watch(void *unused) {
  double since = 0;
  for (unsigned seen = 0; !is_orphan();) {
    if (seen != calls) seen = calls, since = busy_seconds();
    if (busy_seconds() - since > most_seconds) last_words("too long", 0, 0);
  }
  _exit(1);
}

__attribute__((constructor)) static void start(void) {
  if (to_python) return;
  to_python = opened("GPUMATH_CALLS"), from_python = opened("GPUMATH_REPLIES");
  most_seconds = atoi(getenv("GPUMATH_SECONDS"));
#ifdef _WIN32
  ULONG room = 1 << 16;
  SetThreadStackGuarantee(&room);
  AddVectoredExceptionHandler(0, on_fault);
  signal(SIGABRT, on_abort);
  CreateThread(0, 0, (LPTHREAD_START_ROUTINE)watch, 0, 0, 0);
#else
  static char room[1 << 16];  // for the handler, if the stack is what overflowed
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  pthread_t watcher;
  sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, 0);
  for (int i = 0; i < sizeof faults / sizeof *faults; i++) sigaction(faults[i], &action, 0);
  pthread_create(&watcher, 0, watch, 0);
  setvbuf(stdout, 0, _IOLBF, BUFSIZ);
#endif
}

uint64_t gpumath_call(const char *name, const uint64_t *words, int count) {
  start();  // kernels may be registered before its turn as a constructor
  while (atomic_flag_test_and_set(&is_calling)) usleep(1000);
  fflush(stdout);
  say(name, words, count);
  for (;;) {
    struct { uint64_t action, value, size; } reply;
    move(0, &reply, sizeof reply);
    if (reply.action == RETURN) {
      calls++;
      atomic_flag_clear(&is_calling);
      return reply.value;
    }
    if (reply.action == PRINT) {
      char *text = malloc(reply.size);
      move(0, text, reply.size);
      fwrite(text, 1, reply.size, stdout), fflush(stdout), free(text);
    } else {
      probe((char *)reply.value, reply.size, reply.action == RECEIVE);
      move(reply.action == SEND, (void *)reply.value, reply.size);
    }
  }
}

void gpumath_assert(const char *claim) {
  gpumath_call("fail_assertion", (uint64_t[]){(uintptr_t)claim, strlen(claim)}, 2);
}

// int min(int, int) and max, for a program that declares them and counts on nvcc to have them.
__attribute__((weak)) int _Z3minii(int a, int b) { return a < b ? a : b; }
__attribute__((weak)) int _Z3maxii(int a, int b) { return a > b ? a : b; }

// Managed and pinned memory has a gap on each side, so that a kernel's overrun lands in no array.
// Its addresses are never used again, so that a use after free is seen.
void *gpumath_take(size_t size) {
  size_t whole = size + 2 * GUARD;
#ifdef _WIN32
  char *block = VirtualAlloc(0, whole, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
#else
  char *block = mmap(0, whole, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
#endif
  return block && block != (char *)-1 && whole > size ? block + GUARD : 0;
}

void gpumath_give_back(char *start, size_t size) {
#ifdef _WIN32
  VirtualFree(start - GUARD, size + 2 * GUARD, MEM_DECOMMIT);
#else
  mmap(start - GUARD, size + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0);
#endif
}

// Clang makes these calls itself, when the program starts and at each <<< >>>.
typedef struct { unsigned x, y, z; } dim3;
static _Thread_local struct { dim3 grid, block; size_t shared; void *stream; } launches[16];
static _Thread_local int depth;

void *__cudaRegisterFatBinary(char **wrapper) { return (void *)(intptr_t)atoi(wrapper[1]); }
void __cudaRegisterFatBinaryEnd(void *unit) {}
void __cudaUnregisterFatBinary(void *unit) { gpumath_call("leaving", 0, 0); }

static void enrol(const char *what, void *unit, void *on_host, const char *name) {
  gpumath_call(what, (uint64_t[]){(uintptr_t)unit, (uintptr_t)on_host, (uintptr_t)name, strlen(name)}, 4);
}
int __cudaRegisterFunction(void *unit, void *on_host, char *unused, const char *name) {
  return enrol("kernel", unit, on_host, name), 0;
}
void __cudaRegisterVar(void *unit, void *on_host, char *unused, const char *name) {
  enrol("variable", unit, on_host, name);
}

unsigned gpumath_push(const dim3 *grid, const dim3 *block, size_t shared, void *stream) {
  launches[depth++ % 16] = (__typeof__(*launches)){*grid, *block, shared, stream};
  return 0;
}
unsigned __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
  __typeof__(*launches) launch = launches[--depth % 16];
  *grid = launch.grid, *block = launch.block, *shared = launch.shared, *stream = launch.stream;
  return 0;
}
