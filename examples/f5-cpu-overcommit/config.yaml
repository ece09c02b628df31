cpu_allocation_ratio: 16
