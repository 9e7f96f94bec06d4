parameter: {
	plain:      string
	marked!:    int
	optional?:  bool
	fixed:      "always"
	insisted!:  "yes"
	defaulted!: *1 | int
	list: [...string]
	pair: [string, int]
	map: [string]: int
	settled: {size: *1 | int, note?: string}
	unsettled: deep: name: string
	listed!: [...int]
	twice?: int
	twice:  >0
}
