"""Fingerprints of starters that have since been replaced. An untouched one is not an attempt.

A folder's own record knows those that were put in it. These are for a file that came another way,
such as in a submission.
"""

EARLIER_STARTERS = {
    "matmul_coalesced": ["3214f96ff42ef5e802b0"],
    "matmul_registers": ["10613d0e37d495ace7a4", "b3e322fdc2fc1b4c0794"],
    "matmul_wide": ["b0647dbfef522cb9a0c1"],
    "matmul_pipelined": ["28b0287167d607b5b64e"],
    "matmul_wmma": ["b52098c9ca07629ccb83", "e8b9a25bea14de2fe729"],
    "matmul_split": ["4061acb25eac5f554b45"],
    "matmul_hopper": ["c7341a6d8336514b304a"],
}
