"""The toolchain that ptebench fetches for a host without a compiler."""
