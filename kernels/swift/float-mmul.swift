// A 16×16 float matrix product by nested loops, on the matrices of vdsp-mmul. Each loop raises one cell
// of the left matrix by 1, the next cell each time, so that no product is the same as the last.
// Checksum: the sum of that cell of each product. kernels/kernel.h describes the entry points.

private var side: Int { 16 }
private var cells: Int { side * side }

private struct State {
    let left, right, product: UnsafeMutablePointer<Float>
    let nextCell: UnsafeMutablePointer<Int>
    let sum: UnsafeMutablePointer<Double>

    init(_ memory: UnsafeMutableRawPointer) {
        left = memory.assumingMemoryBound(to: Float.self)
        right = left + cells
        product = right + cells
        nextCell = UnsafeMutableRawPointer(product + cells).assumingMemoryBound(to: Int.self)
        sum = UnsafeMutableRawPointer(nextCell + 1).assumingMemoryBound(to: Double.self)
    }
}

@_cdecl("kernel_prepare")
public func prepare(_ memory: UnsafeMutableRawPointer) -> UnsafePointer<CChar>? {
    let state = State(memory)
    for index in 0..<cells {
        state.left[index] = Float(index * 7 % 13 + 1) / 8
        state.right[index] = Float(index * 5 % 11 + 1) / 4
    }
    return nil
}

@inline(never)
private func multiply(
    _ left: UnsafePointer<Float>, _ right: UnsafePointer<Float>, _ product: UnsafeMutablePointer<Float>
) {
    for row in 0..<side {
        for column in 0..<side {
            var sum: Float = 0
            for inner in 0..<side {
                sum += left[row * side + inner] * right[inner * side + column]
            }
            product[row * side + column] = sum
        }
    }
}

@_cdecl("kernel_run")
public func run(_ memory: UnsafeMutableRawPointer, _ loops: UInt64) -> Double {
    let state = State(memory)
    for _ in 0..<loops {
        let cell = state.nextCell.pointee
        state.left[cell] += 1
        multiply(state.left, state.right, state.product)
        state.left[cell] -= 1
        state.sum.pointee += Double(state.product[cell])
        state.nextCell.pointee = (cell + 1) % cells
    }
    return state.sum.pointee
}
