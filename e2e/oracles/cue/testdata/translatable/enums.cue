#Level: "low" | "mid" | "high"
parameter: {
	level: #Level
	wider?: #Level | "extreme" | null
	code?: 200 | 404 | -1
	mixed?: 1 | "one" | true | 1.5
	open?: "known" | string
	escaped?: "tab\there" | "caf\u00e9" | #"back\slash"# | "quo\"te"
	lines?: """
		two
		 lines
		""" | "one"
	size?: 1Ki | 2M | 0x10 | 0b11 | 0o17 | 1_000
	quantity?: number | string
	levels?: [...#Level]
}
