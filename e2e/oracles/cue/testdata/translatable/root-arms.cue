#One: {target: *"" | string, command: *null | [...string], retries?: int & <5}
parameter: *#One | close({all: [...#One]})
