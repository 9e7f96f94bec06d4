parameter: [string]: int | null
