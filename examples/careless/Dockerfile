FROM node:latest
RUN apt-get update && apt-get install -y build-essential openssh-server
COPY . .
RUN npm install
CMD node server.js
