// expect: timeout 59: only where a block takes several tiles
// Lesson 14: Hopper. A (M x K) and B (K x N) are float16; the sums and C are float32.
// The kernel gets a tensor map of each matrix. Its line gives a box's rows and columns, and the
// swizzle. The copy engine minds the edges, so there is no guard in this file.
//
// launch: block = (THREADS)
// launch: grid = (ceil_div(TILES, WAVES))
// launch: shared_bytes = STAGES * (BM + BN) * BK * 2 + WARPS * 16 * 32 * 4
// launch: map_A = (BM, BK, 128)
// launch: map_B = (BK, BOX, 128)
// launch: map_C = (16, 32, 128)

#include <matmul_lab/hopper.h>

#ifndef BM
#define BM 128
#define BN 256
#define SPEED 100
#endif
#ifndef SMS
#define SMS 132
#endif
#define TILES (ceil_div(M, BM) * ceil_div(N, BN))
#define WAVES ceil_div(TILES, SMS)
#define COST (WAVES * BM * BN / SPEED)

constexpr int BK = 64, STAGES = 4;
constexpr int BOX = 64;
constexpr int WARPS = BM / 16, THREADS = 32 * (WARPS + 1);
constexpr int BAND = 8;

struct alignas(1024) Stage {
    half A[BM][BK];
    half B[BN / BOX][BK][BOX];
};

struct Shared {
    Stage stages[STAGES];
    float outgoing[WARPS][16][32];
};

__shared__ Barrier full[STAGES];
__shared__ Barrier empty[STAGES];

__device__ void produce(Stage* stages, unsigned& step, const TensorMap* A, const TensorMap* B,
                        int top, int left, int K) {
    for (int k0 = 0; k0 < K; k0 += BK, ++step) {
        int s = step % STAGES, round = step / STAGES;
        if (round > 0) wait(empty[s], (round - 1) % 2);
        arrive_and_expect(full[s], sizeof(Stage));
        copy_box(stages[s].A, A, top, k0, full[s]);
        for (int j = 0; j < BN / BOX; ++j) copy_box(stages[s].B[j], B, k0, left + j * BOX, full[s]);
    }
}

__device__ void consume(Stage* stages, unsigned& step, float (&sum)[BN / 2], int y, int K) {
    for (int k0 = 0; k0 < K; k0 += BK, ++step) {
        int s = step % STAGES, round = k0 / BK / STAGES;
        wait(full[s], round % 2);
        begin_products();
#pragma unroll
        for (int k = 0; k < BK; k += 16) {
            Descriptor a = describe(&stages[s].A[y][k], 128);
            Descriptor b = describe(&stages[s].B[0][k][0], 128, sizeof(stages[s].B[0]));
            wgmma(sum, a, b);
        }
        commit_products();
        wait_for_products<0>();
        if (threadIdx.x % 32 == 0) arrive(empty[s]);
    }
}

__device__ void store(float (&slot)[16][32], const TensorMap* C, int top, int left,
                      const float (&sum)[BN / 2]) {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int box = 0; box < BN / 32; ++box) {
        if (lane == 0) wait_for_stores<0>();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 16; i += 2) {
            int row = lane / 4 + i / 2 % 2 * 8, col = i / 4 * 8 + lane % 4 * 2;
            int swizzled = (col / 4 ^ row % 8) * 4 + col % 4;
            *(float2*)&slot[row][swizzled] = make_float2(sum[16 * box + i], sum[16 * box + i + 1]);
        }
        show_to_copy_engine();
        __syncwarp();
        if (lane == 0) store_box(C, top, left + 32 * box, slot);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
matmul(const TensorMap* A, const TensorMap* B, const TensorMap* C, int M, int N, int K) {
    extern __shared__ Shared memory[];
    Shared& shared = memory[0];
    if (threadIdx.x < STAGES) {
        set_up(full[threadIdx.x], 1);
        set_up(empty[threadIdx.x], WARPS);
    }
    __syncthreads();

    int warp = threadIdx.x / 32, down = (M + BM - 1) / BM, across = (N + BN - 1) / BN;
    unsigned step = 0;
    for (int tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
        int first = tile / (BAND * across) * BAND, n = tile % (BAND * across);
        int rows = min(BAND, down - first), top = (first + n % rows) * BM, left = n / rows * BN;
        if (warp < WARPS) {
            float sum[BN / 2] = {};
            consume(shared.stages, step, sum, warp / 4 * 64, K);
            store(shared.outgoing[warp], C, top + 16 * warp, left, sum);
        } else if (threadIdx.x % 32 == 0) {
            produce(shared.stages, step, A, B, top, left, K);
        }
    }
    wait_for_stores<0>();
}
