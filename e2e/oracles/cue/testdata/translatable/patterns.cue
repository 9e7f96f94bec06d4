parameter: {
	name:      =~"^[a-z]([-a-z0-9]{0,8}[a-z0-9])?$"
	inside?:   string & =~"b+c"
	not?:      string & !~"^tmp-"
	both?:     =~"^[a-f]+[0-9]?" & =~"[0-9]$" & !~"aa"
	raw?:      =~#"^\d+\.\d+$"#
	word?:     =~"^\\w+\\s\\S$"
	anyCase?:  =~"(?i)^(tcp|udp)$"
	posix?:    =~"^[[:alpha:]]+$"
	dot?:      =~"^a.{2}$"
	memory:    *"lots" | =~"^[1-9][0-9]*(Mi|Gi)$"
	orNumber?: =~"^[0-9]+%$" | int
}
