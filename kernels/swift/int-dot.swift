// The dot product of two vectors of 4 integers, one of which changes in each loop.
// Checksum: the sum of the products. kernels/kernel.h describes the entry point.

private struct State {
    var moving: SIMD4<Int32>
    var sum: Int64
}

@_cdecl("kernel_run")
public func run(_ memory: UnsafeMutableRawPointer, _ loops: UInt64) -> Double {
    let stored = memory.assumingMemoryBound(to: State.self)
    let fixed = SIMD4<Int32>(3, 5, 7, 11)
    let step = SIMD4<Int32>(1, 3, 5, 7)
    var state = stored.pointee
    for _ in 0..<loops {
        // The mask keeps the values small, and keeps the compiler from summing the loop by formula.
        state.moving = (state.moving &+ step) & SIMD4<Int32>(255, 255, 255, 255)
        let products = state.moving &* fixed
        state.sum &+= Int64((products.x &+ products.y) &+ (products.z &+ products.w))
    }
    stored.pointee = state
    return Double(state.sum)
}
