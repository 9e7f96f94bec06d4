parameter: {
	mode:  "a" | "b" | "c"
	debug: *true | bool
	limit: *5 | int
	if mode == "a" || mode == "b" {
		either: int
	}
	if mode == "a" && debug {
		both: string
	}
	if (mode != "c") if !debug {
		chained: bool
	}
	if "c" == mode {
		limit: <=7
		tier:  *"free" | "paid"
		if tier == "paid" {
			account: string
		}
	}
	user?: string
	if user != _|_ {
		password: string
	}
	if user == _|_ {
		anonymous?: true
	}
}
