numbers: [0, 1_000, 0x1F, 0o17, 0b11, 1.50, .5, 1e3, 1E-2, 1K, 1.5Ki, 2M, -0.25, 12345678901234567]
printed: "\(1.50) \(1e3) \(10 / 4) \(1 / 3) \(2 * 1.0) \(6 / 3) \(1.5Ki) \(true) \(1e30)"
wholeDivision: [div(-7, 2), mod(-7, 2), quo(-7, 2), rem(-7, 2)]
intIsNotFloat: 1 & 1.0
comparedByValue: 1 == 1.0
escapes: "a\tb\n\"c\" \u00e9 \U0001F600 \\ \/"
raw: #"a\n "b" \#(1 + 1)"#
multiline: """
	first
	  second \(1)

	"third"
	"""
closedOnItsLastLine: """
first
  second"""
bytesAsBase64: 'a\x00\xff'
bytesInText: "\('ab')"
lengths: [len("é"), len('ab'), len([1, 2, ...]), len({a: 1, b?: 2, _c: 3})]
repeated: "ab" * 2
sliced: [[1, 2, 3][1:], [1, 2, 3][:1]]
listSum: [1] + [2]
logic: [true && !false, false || false, "a" < "b", "ab" =~ "^a", "ab" !~ "^a", null == null, [1] == [1], 1 != null]
divisionByZero: 1 / 0
attributes: 1 @go(Name) @json("a,b")
