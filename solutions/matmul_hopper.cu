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
#define BM 128  // a tile of C
#define BN 256
#define SPEED 100  // measured, as a percentage of this tile's
#endif
#ifndef SMS
#define SMS 132
#endif
#define TILES (ceil_div(M, BM) * ceil_div(N, BN))
#define WAVES ceil_div(TILES, SMS)  // the most tiles that one block takes
// The catalogue chooses the tile with the least COST. A phase lasts as long as its products or its
// copies. Copies take half as long again if rows start in the middle of a 32-byte sector.
#define COPIES (BM * (K % 16 == 8 ? 3 : 2) + BN * (N % 16 == 8 ? 3 : 2))
#define COST (WAVES * max(BM * BN / SPEED, COPIES * 2 / 5))

constexpr int BK = 64, STAGES = 4;
constexpr int BOX = 64;  // a box's row has at most 128 bytes, so B's tile comes as several boxes
constexpr int WARPS = BM / 16, THREADS = 32 * (WARPS + 1);  // the consumers, and then the producer
constexpr int BAND = 8 * BN / BM;                           // rows of tiles

// The swizzle repeats every 1,024 bytes, so each box starts at a multiple of that.
struct alignas(1024) Stage {
    half A[BM][BK];
    half B[BN / BOX][BK][BOX];
};

struct Shared {
    Stage stages[STAGES];
    float outgoing[WARPS][16][32];
};

__shared__ Barrier full[STAGES];   // a round ends when the stage's copies have landed
__shared__ Barrier empty[STAGES];  // a round ends when every consumer has finished reading it

// `step` counts the phases of all the block's tiles so far. It runs on from one tile to the next.
__device__ void produce(Stage* stages, unsigned& step, const TensorMap* A, const TensorMap* B,
                        int top, int left, int K) {
#ifdef STARTER
    // Your code here (about 8 lines).
#else
    for (int k0 = 0; k0 < K; k0 += BK, ++step) {
        int s = step % STAGES, round = step / STAGES;
        if (round > 0) wait(empty[s], (round - 1) % 2);
        arrive_and_expect(full[s], sizeof(Stage));
        copy_box(stages[s].A, A, top, k0, full[s]);
        for (int j = 0; j < BN / BOX; ++j) copy_box(stages[s].B[j], B, k0, left + j * BOX, full[s]);
    }
#endif
}

// A warpgroup sums 64 rows of the tile, from row y on.
__device__ void consume(Stage* stages, unsigned& step, float (&sum)[BN / 2], int y, int K) {
#ifdef STARTER
    // Your code here (about 12 lines).
#else
    for (int k0 = 0; k0 < K; k0 += BK, ++step) {
        int s = step % STAGES, round = step / STAGES;
        wait(full[s], round % 2);
        begin_products();
#pragma unroll
        for (int k = 0; k < BK; k += 16) {
            Descriptor a = describe(&stages[s].A[y][k], 128);
            Descriptor b = describe(&stages[s].B[0][k][0], 128, sizeof(stages[s].B[0]));
            wgmma(sum, a, b);
        }
        commit_products();
        wait_for_products<0>();  // meanwhile, another warpgroup keeps the tensor cores busy
        if (threadIdx.x % 32 == 0) arrive(empty[s]);
    }
#endif
}

// A warp hands its 16 rows to the copy engine, 32 columns at a time. They begin at C[top][left].
__device__ void store(float (&slot)[16][32], const TensorMap* C, int top, int left,
                      const float (&sum)[BN / 2]) {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int box = 0; box < BN / 32; ++box) {
        if (lane == 0) wait_for_stores<0>();
        __syncwarp();  // no lane refills the slot until the copy engine has read it
#pragma unroll
        for (int i = 0; i < 16; i += 2) {  // the sums lie as in lesson 13's fragments
            int row = lane / 4 + i / 2 % 2 * 8, col = i / 4 * 8 + lane % 4 * 2;
            int swizzled = (col / 4 ^ row % 8) * 4 + col % 4;
            *(float2*)&slot[row][swizzled] = make_float2(sum[16 * box + i], sum[16 * box + i + 1]);
        }
        show_to_copy_engine();
        __syncwarp();  // the store does not start until every lane has filled its part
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
    __syncthreads();  // nobody uses a barrier until it is set up

    int warp = threadIdx.x / 32, down = (M + BM - 1) / BM, across = (N + BN - 1) / BN;
    unsigned step = 0;
    for (int tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
        // Tiles are numbered down each column of a band, so that blocks at work share A and B.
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
    wait_for_stores<0>();  // a block must not end while its shared memory is being read
}
