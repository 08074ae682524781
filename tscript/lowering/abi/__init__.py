"""The last phase: values, threads and entries take the forms that the C ABI needs."""
