@T.prim_func
def greet():
    print("hello)  # error: this string is never closed
