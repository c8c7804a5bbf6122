// The dot product of two 4-float SIMD vectors, one of which moves by a step in each loop.
// Checksum: the sum of the products. kernels/kernel.h describes the entry point.

// The moving operand starts again after each lap, before its steps could be lost in rounding.
private var lap: UInt64 { 1024 }

private struct State {
    var travelled: SIMD4<Float>
    var done: UInt64
    var sum: Double
}

@_cdecl("kernel_run")
public func run(_ memory: UnsafeMutableRawPointer, _ loops: UInt64) -> Double {
    let stored = memory.assumingMemoryBound(to: State.self)
    let first = SIMD4<Float>(1, 2, 3, 4)
    let fixed = SIMD4<Float>(0.75, 1.25, 1.75, 2.25)
    let step = SIMD4<Float>(0.125, 0.375, 0.625, 0.875)
    var state = stored.pointee
    var left = loops
    while left > 0 {
        if state.done % lap == 0 { state.travelled = SIMD4<Float>(0, 0, 0, 0) }
        let now = min(left, lap - state.done % lap)
        var moving = first + state.travelled
        for _ in 0..<now {
            let products = moving * fixed
            state.sum += Double((products.x + products.y) + (products.z + products.w))
            moving += step
        }
        state.travelled = moving - first
        state.done += now
        left -= now
    }
    stored.pointee = state
    return state.sum
}
