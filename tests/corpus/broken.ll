This is not IR.
