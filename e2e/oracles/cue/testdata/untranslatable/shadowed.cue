parameter: {
	#Local: {key: string}
	name:   string
	local?: #Local
	shadow?: {#Local: int, value: #Local}
}
