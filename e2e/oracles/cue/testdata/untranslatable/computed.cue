parameter: {
	name:    string
	size:    int
	double:  size * 2
	title:   "the \(name)"
	label:   *(name + "-x") | string
	same:    name
	atLeast: *size | int & >=size
	owner:   context.appName
}
