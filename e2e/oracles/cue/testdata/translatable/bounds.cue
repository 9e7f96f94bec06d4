#Port: int & >=1 & <=65535
parameter: {
	port:      #Port
	high?:     #Port & >1023
	strict?:   >0 & <10
	negative?: int & >=-5 & < -1
	share?:    number & >=0.0 & <=1.0
	between?:  int & >0.5 & <3.5
	notZero?:  int & !=0
	notEmpty?: string & !=""
	notNull?:  !=null
	gaps?:     <0 | >100 | 50
	either?:   int & >=10 | string
	small:     *3 | uint16 & <=1e3
	ports?: [...#Port]
}
