@T.prim_func
def main(A: T.Buffer((6,), "int32")):
    for i in range(6):
        if A[i] > 6:
            continue
        if A[i] < 2:
            A[i] = -1
            continue
        A[i] += i

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((6,), "int32")):
#     for i in range(6):
#         if not A[i] > 6:
#             if A[i] < 2:
#                 A[i] = -1
#             else:
#                 A[i] = A[i] + i
