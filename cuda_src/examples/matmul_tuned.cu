// Lesson 10's finale: double buffering, with every trick that we kept on an H200.
// It is written for speed, not for study. The lesson measures what each trick buys.
// A is M x K, B is K x N and C is M x N.
//
// launch: block = (THREADS)
// launch: grid = (ceil_div(N, BN), ceil_div(M, BM))

// These suit large, aligned shapes. For others, catalogue.toml defines all six with -D.
#ifndef BM
#define BM 128  // a block computes BM x BN of C
#define BN 128
#define TM 8  // a thread computes TM x TN of that
#define TN 16
#define BLOCKS_PER_SM 2
#define UNROLL 1  // of the loop in multiply(): a short loop suits the instruction cache
#endif

constexpr int BK = 16, PAD = 4;
constexpr int LANES_Y = 8, LANES_X = 4;              // a warp's 32 threads, down and across
constexpr int WM = LANES_Y * TM, WN = LANES_X * TN;  // a warp computes WM x WN of C
constexpr int THREADS = 32 * (BM / WM) * (BN / WN);
static_assert(BM % WM == 0 && BN % WN == 0 && TM % 4 == 0 && TN % 4 == 0, "tiles must nest");

// In shared memory, laid out as in lesson 09.
struct alignas(16) Tiles {
    float A[BK][BM + PAD];
    float B[BK][BN];
};

// In registers: one thread's share of a ROWS x COLS tile, on its way to shared memory.
template <int ROWS, int COLS>
struct Share {
    static constexpr int STEP = THREADS / (COLS / 4), TURNS = ROWS / STEP;  // STEP rows a turn
    static_assert(TURNS * THREADS * 4 == ROWS * COLS, "the threads must share a tile out evenly");
    float4 fours[TURNS];

    __device__ static int row() { return threadIdx.x / (COLS / 4); }
    __device__ static int col() { return threadIdx.x % (COLS / 4) * 4; }

    // Without guards, every load must be inside the matrix and 16-byte aligned.
    template <bool GUARDED>
    __device__ void load(const float* matrix, int rows, int cols, int top, int left) {
        const float* from = matrix + (size_t)top * cols + left + ((size_t)row() * cols + col());
        for (int turn = 0; turn < TURNS; ++turn, from += (size_t)STEP * cols) {
            if (GUARDED) {
                int room = top + row() + turn * STEP < rows ? cols - (left + col()) : 0;
                fours[turn] = make_float4(room > 0 ? from[0] : 0.0f, room > 1 ? from[1] : 0.0f,
                                          room > 2 ? from[2] : 0.0f, room > 3 ? from[3] : 0.0f);
            } else {
                fours[turn] = *(const float4*)from;
            }
        }
    }
};

// A thread's share of both tiles.
struct Cargo {
    Share<BM, BK> A;
    Share<BK, BN> B;
};

// Global memory to registers. The thread does not wait for the values until it uses them.
template <bool GUARDED>
__device__ Cargo fetch(const float* A, const float* B, int M, int N, int K, int k0) {
    Cargo cargo = {};
    cargo.A.load<GUARDED>(A, M, K, blockIdx.y * BM, k0);
    cargo.B.load<GUARDED>(B, K, N, k0, blockIdx.x * BN);
    return cargo;
}

// Registers to shared memory, transposing A.
__device__ void stash(Tiles& tiles, const Cargo& cargo) {
    for (int turn = 0; turn < cargo.B.TURNS; ++turn) {
        int r = cargo.B.row() + turn * cargo.B.STEP, c = cargo.B.col();
        *(float4*)&tiles.B[r][c] = cargo.B.fours[turn];
    }
    for (int turn = 0; turn < cargo.A.TURNS; ++turn) {
        int r = cargo.A.row() + turn * cargo.A.STEP, c = cargo.A.col();
        tiles.A[c + 0][r] = cargo.A.fours[turn].x;
        tiles.A[c + 1][r] = cargo.A.fours[turn].y;
        tiles.A[c + 2][r] = cargo.A.fours[turn].z;
        tiles.A[c + 3][r] = cargo.A.fours[turn].w;
    }
}

// In registers: the TM values of A and the TN of B that one thread needs for one k.
struct alignas(16) Slice {
    float a[TM], b[TN];
};

// A thread's rows and columns come in runs of four, dealt out among the lanes of its warp.
__device__ Slice read_slice(const float* a, const float* b) {
    Slice slice;
    for (int j = 0; j < TN; j += 4) *(float4*)&slice.b[j] = *(const float4*)&b[j * LANES_X];
    for (int i = 0; i < TM; i += 4) *(float4*)&slice.a[i] = *(const float4*)&a[i * LANES_Y];
    return slice;
}

__device__ Slice first_slice(const Tiles& tiles, int y, int x) {
    return read_slice(&tiles.A[0][y], &tiles.B[0][x]);
}

// The outer product of lesson 08. It goes to and fro, so that each multiply-add shares an operand
// with the one before, which the SM then need not read from its registers again.
__device__ void add_slice(float (&sum)[TM][TN], const Slice& slice) {
    for (int i = 0; i < TM; ++i) {
        for (int step = 0; step < TN; ++step) {
            int j = i % 2 == 0 ? step : TN - 1 - step;
            sum[i][j] += slice.a[i] * slice.b[j];
        }
    }
}

// Given the tiles' first slice, adds up all of their slices but the last, which it returns.
// Each slice is read while the one before it is being used.
__device__ Slice multiply(float (&sum)[TM][TN], const Tiles& tiles, int y, int x, Slice even) {
    const float *a = &tiles.A[0][y], *b = &tiles.B[0][x];
    constexpr int COPIES = UNROLL;
#pragma unroll COPIES
    for (int k = 2; k < BK; k += 2) {
        Slice odd = read_slice(a += BM + PAD, b += BN);
        add_slice(sum, even);
        even = read_slice(a += BM + PAD, b += BN);
        add_slice(sum, odd);
    }
    Slice last = read_slice(a + BM + PAD, b + BN);
    add_slice(sum, even);
    return last;
}

template <bool GUARDED>
__device__ void block_product(Tiles (&tiles)[2], const float* A, const float* B, float* C, int M,
                              int N, int K) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int y = warp / (BN / WN) * WM + lane / LANES_X * 4;  // this thread's first row in the block
    int x = warp % (BN / WN) * WN + lane % LANES_X * 4;  // and its first column
    float sum[TM][TN] = {};

    Cargo next = fetch<GUARDED>(A, B, M, N, K, 0);
    stash(tiles[0], next);
    __syncthreads();  // nobody reads the first tiles until everybody has filled them
    Slice first = first_slice(tiles[0], y, x);
    for (int k0 = 0, now = 0; k0 < K; k0 += BK, now = 1 - now) {
        // The last phase fetches tiles that nobody uses, which is cheaper than a branch.
        next = fetch<GUARDED>(A, B, M, N, K, k0 + BK < K ? k0 + BK : 0);
        Slice last = multiply(sum, tiles[now], y, x, first);
        stash(tiles[1 - now], next);
        // One barrier does both jobs: the next tiles are full, and everybody has read these.
        __syncthreads();
        first = first_slice(tiles[1 - now], y, x);
        add_slice(sum, last);  // held back, to be work to do while that slice arrives
    }

#pragma unroll
    for (int i = 0; i < TM; ++i) {
#pragma unroll
        for (int j = 0; j < TN; j += 4) {
            int row = blockIdx.y * BM + y + i / 4 * 4 * LANES_Y + i % 4;
            int col = blockIdx.x * BN + x + j * LANES_X;
            float *to = C + (size_t)row * N + col, *four = &sum[i][j];
            if (GUARDED) {
                for (int e = 0; e < 4; ++e)
                    if (row < M && col + e < N) to[e] = four[e];
            } else {
                // A float4 needs four adjacent registers. Adding zero copies the sums into some,
                // which leaves the compiler free to keep them wherever suits the main loop.
                *(float4*)to = {four[0] + 0.0f, four[1] + 0.0f, four[2] + 0.0f, four[3] + 0.0f};
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
matmul(const float* __restrict__ A, const float* __restrict__ B, float* C, int M, int N, int K) {
    __shared__ Tiles tiles[2];
    // Most blocks meet no edge and no misaligned row, and run a copy of the code with no guards.
    bool inside = (blockIdx.y + 1) * BM <= M && (blockIdx.x + 1) * BN <= N;
    if (inside && K % BK == 0 && N % 4 == 0) block_product<false>(tiles, A, B, C, M, N, K);
    else block_product<true>(tiles, A, B, C, M, N, K);
}
