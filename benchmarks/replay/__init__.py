"""A month at a made-up site: real mail, careless users, and nobody to hand over labels."""
