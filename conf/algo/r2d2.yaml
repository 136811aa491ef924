name: r2d2
