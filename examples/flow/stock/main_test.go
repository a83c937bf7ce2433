package main

import (
	"context"
	"log"
)

func Example() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// The depot gets 10 pumps.
	//   depot/requests  {"item":"pump","from":"","to":"depot","count":10}
	//   depot/answers   transaction 1 committed: depot has 10
	//
	// The ship loses its link, and asks for 7 and then for 3.
	//   ship/requests   {"item":"pump","from":"depot","to":"ship","count":7}
	//   ship/requests   {"item":"pump","from":"depot","to":"ship","count":3}
	//
	// Its gateway keeps both. Meanwhile the depot sends 6 to the yard.
	//   depot/requests  {"item":"pump","from":"depot","to":"yard","count":6}
	//   depot/answers   transaction 2 committed: yard has 6
	//
	// The link returns. Each of the ship's requests runs once, in its order, and is answered there.
	//   ship/answers    transaction 3 aborted: depot has only 4
	//   ship/answers    transaction 4 committed: ship has 3
	//
	// SELECT * FROM stock
	// site   item  count
	// -----  ----  -----
	// depot  pump      1
	// ship   pump      3
	// yard   pump      6
}
