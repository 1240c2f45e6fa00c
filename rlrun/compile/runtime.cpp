// What every compiled function shares: the loop over its kernels, a second thread, matrix products
// and the gathering of minibatches. It follows kernels.h, and native.py lays out its arguments.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

struct Call {
  void (*kernel)(const Argument*);
  const Argument* arguments;
  long beside_next;  // whether it may run at the same time as the next call

  void operator()() const { kernel(arguments); }
};

// Takes a call that is on offer. The caller takes it back if nobody has begun it, so a core that is
// busy or asleep delays nothing.
class SecondThread {
 public:
  SecondThread() { std::thread([this] { serve(); }).detach(); }

  void run_both(const Call& first, const Call& second) {
    if (in_use.exchange(true)) return first(), second();
    finished = false;
    offered = &second;
    if (asleep) wake.notify_one();
    first();
    if (offered.exchange(nullptr)) second();
    else while (!finished) std::this_thread::yield();
    in_use = false;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto patience = std::chrono::milliseconds(3);  // it lasts through a step of a task

  void serve() {
    std::unique_lock lock(mutex);
    for (auto since = Clock::now();;) {
      if (const Call* call = offered ? offered.exchange(nullptr) : nullptr) {
        (*call)();
        finished = true;
      } else if (Clock::now() - since < patience) {
        std::this_thread::yield();
        continue;
      } else {
        asleep = true;
        wake.wait(lock);  // if it misses one offer, the next wakes it
        asleep = false;
      }
      since = Clock::now();
    }
  }

  std::atomic<const Call*> offered{nullptr};
  std::atomic<bool> in_use{false}, finished{false}, asleep{false};
  std::mutex mutex;
  std::condition_variable wake;
};

extern "C" void run(const Call* calls, long count, long cores) {
  for (long i = 0; i < count; ++i) {
    if (calls[i].beside_next && cores > 1) {
      static auto* second = new SecondThread;  // never destroyed, since its thread never ends
      second->run_both(calls[i], calls[i + 1]);
      ++i;
    } else {
      calls[i]();
    }
  }
}

// A product keeps a tile of ROWS by WIDEST vectors in registers. Torch's own spends longer on
// setting out, at these sizes, than this does on the sums.
#if defined(__AVX512F__)
constexpr long LANES = 16, WIDEST = 4;
#elif defined(__AVX__)
constexpr long LANES = 8, WIDEST = 2;
#elif defined(__aarch64__)
constexpr long LANES = 4, WIDEST = 4;
#else
constexpr long LANES = 4, WIDEST = 2;
#endif
constexpr long ROWS = 6;
constexpr long HEIGHT = 258, DEPTH = 256;  // a block of the left matrix, which stays in the cache
typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

struct Matrix {
  float* data;
  long row, column;  // strides

  float& operator()(long i, long j) const { return data[i * row + j * column]; }
  Matrix from(long i, long j) const { return {&(*this)(i, j), row, column}; }
};

// The lanes of `a` and `b` in turn, from lane FIRST on.
template <long FIRST, long... I>
INLINE Vector zipped(Vector a, Vector b, std::integer_sequence<long, I...>) {
  return Vector{(I % 2 ? b[FIRST + I / 2] : a[FIRST + I / 2])...};
}

// Copies a square of LANES by LANES whose columns have unit stride, as a layer's weights do.
INLINE void transpose(Matrix to, Matrix from) {
  constexpr auto lanes = std::make_integer_sequence<long, LANES>();
  Vector lines[LANES], next[LANES];
#pragma GCC unroll 16
  for (long j = 0; j < LANES; ++j) lines[j] = *(const Vector*)&from(0, j);
#pragma GCC unroll 4
  for (long round = 1; round < LANES; round *= 2) {
#pragma GCC unroll 8
    for (long j = 0; j < LANES / 2; ++j) {
      next[2 * j] = zipped<0>(lines[j], lines[j + LANES / 2], lanes);
      next[2 * j + 1] = zipped<LANES / 2>(lines[j], lines[j + LANES / 2], lanes);
    }
#pragma GCC unroll 16
    for (long j = 0; j < LANES; ++j) lines[j] = next[j];
  }
#pragma GCC unroll 16
  for (long k = 0; k < LANES; ++k) *(Vector*)&to(k, 0) = lines[k];
}

// Copies into `to`, which has unit stride along a row.
INLINE void pack(Matrix to, Matrix from, long rows, long columns) {
  long done = 0;  // rows
  if (from.column == 1 && columns == to.row)
    for (; done < rows; ++done) std::memcpy(&to(done, 0), &from(done, 0), 4 * to.row);
  else if (from.row == 1 && columns == to.row)
    for (; done + LANES <= rows; done += LANES)
      for (long j = 0; j < columns; j += LANES) transpose(to.from(done, j), from.from(done, j));
  for (long j = 0; j < columns; ++j)
#pragma GCC unroll 8
    for (long k = done; k < rows; ++k) to(k, j) = from(k, j);
}

// Of `out`, which has unit stride along a row: up to WIDTH vectors of columns, in every row.
template <long WIDTH>
static void panel(Matrix out, Matrix left, Matrix right, long rows, long columns, long depth,
                  bool add) {
  constexpr long full = WIDTH * LANES;
  alignas(64) float packed[DEPTH * full];
  if (right.column != 1 || columns < full || (rows > 2 * ROWS && right.row > 64)) {
    if (columns < full) std::memset(packed, 0, depth * full * sizeof(float));
    pack({packed, full, 1}, right, depth, columns);
    right = {packed, full, 1};
  }
  for (long i = 0; i < rows; i += ROWS) {
    Vector sums[ROWS][WIDTH] = {};
    const float* a[ROWS];
#pragma GCC unroll 6
    for (long r = 0; r < ROWS; ++r) a[r] = &left(std::min(i + r, rows - 1), 0);
#pragma GCC unroll 2
    for (long k = 0; k < depth; ++k) {
      const Vector* b = (const Vector*)(right.data + k * right.row);
#pragma GCC unroll 6
      for (long r = 0; r < ROWS; ++r)
#pragma GCC unroll 4
        for (long v = 0; v < WIDTH; ++v) sums[r][v] += a[r][k * left.column] * b[v];
    }
#pragma GCC unroll 6
    for (long r = 0; r < ROWS; ++r) {
      if (i + r >= rows) break;
      float* row = &out(i + r, 0);
#pragma GCC unroll 4
      for (long v = 0; v < WIDTH; ++v) {
        const Vector sum = sums[r][v];
        if (columns == full) ((Vector*)row)[v] = add ? ((Vector*)row)[v] + sum : sum;
        else for (long j = 0; j < columns; ++j) row[j] = add ? row[j] + sum[j] : sum[j];
      }
    }
  }
}

// The batch, rows, columns and depth; then the address and three strides of out, left and right.
extern "C" void product(const Argument* p) {
  const long rows = p[1].integer, columns = p[2].integer, depth = p[3].integer;
  for (long b = 0; b < p[0].integer; ++b) {
    auto matrix = [b](const Argument* q) {
      return Matrix{(float*)q[0].address + b * q[1].integer, q[2].integer, q[3].integer};
    };
    const Matrix out = matrix(p + 4), left = matrix(p + 8), right = matrix(p + 12);
    for (long i = 0; i < rows; i += HEIGHT)
      for (long k = 0; k < depth; k += DEPTH)
        for (long j = 0, width; j < columns; j += width) {
          const bool wide = columns - j >= WIDEST * LANES;
          width = wide ? WIDEST * LANES : std::min(LANES, columns - j);
          (wide ? panel<WIDEST> : panel<1>)(out.from(i, j), left.from(i, k), right.from(k, j),
                                            std::min(HEIGHT, rows - i), width,
                                            std::min(DEPTH, depth - k), k > 0);
        }
  }
}

struct Field {  // `source` is [outer, count, bytes], and `minibatch` is [outer, width, bytes]
  const char* source;
  char* minibatch;
  long outer, count, width, bytes, is_weight;
};

// Samples are repeated to fill the width, with no weight.
extern "C" void gather(const Field* fields, long n_fields, const long* index, long size) {
  for (const Field* f = fields; f < fields + n_fields; ++f)
    for (long t = 0; t < f->outer; ++t) {
      const char* from = f->source + t * f->count * f->bytes;
      char* to = f->minibatch + t * f->width * f->bytes;
      for (long j = 0; j < f->width; ++j) {
        const long chosen = index[j < size ? j : j % size];
        if (f->bytes == 4) std::memcpy(to + 4 * j, from + 4 * chosen, 4);
        else std::memcpy(to + j * f->bytes, from + chosen * f->bytes, f->bytes);
      }
      if (f->is_weight) std::memset(to + size * f->bytes, 0, (f->width - size) * f->bytes);
    }
}
